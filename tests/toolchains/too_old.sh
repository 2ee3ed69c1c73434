#!/usr/bin/env bash
# A language or a library that is too old gives one error, which says so.
# usage: too_old.sh PREFIX OLD_XSIMD_PREFIX OLD_XTENSOR_PREFIX
set -euo pipefail
export LC_ALL=C

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
current=$1 old_xsimd=$2 old_xtensor=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# expect_one_error WORDS COMMAND...
expect_one_error() {
  if ! "${@:2}" &> "$work/log"; then
    [[ $(grep -cE 'error:|CMake Error' "$work/log") == 1 ]] && grep -qF "$1" "$work/log" && return
  fi
  head -n 40 "$work/log" >&2
  echo "expected the one error \"$1\" from: ${*:2}" >&2
  exit 1
}

# The current libraries without xtensor, whose newer layout of headers weft would prefer to the old one's.
mkdir "$work/others"
ln -s "$current"/include/{xsimd,nlohmann} "$work/others"

for compiler in g++ clang++-19; do
  compile=("$compiler" -fsyntax-only -I "$root/include" -x c++ /dev/null)
  for header in "$root"/include/weft/*.hpp; do
    expect_one_error "weft needs C++20" "${compile[@]}" -std=c++17 -include "$header" -isystem "$current/include"
  done
  for header in "$root"/include/weft/{weft,eval}.hpp; do
    expect_one_error "weft needs xsimd 13.2" "${compile[@]}" -std=c++20 -include "$header" \
      -isystem "$old_xsimd/include" -isystem "$current/include"
    expect_one_error "weft needs xtensor 0.25" "${compile[@]}" -std=c++20 -include "$header" \
      -isystem "$old_xtensor/include" -isystem "$work/others"
  done
done

configure=(cmake --fresh -S "$root" -B "$work/build" -DWEFT_BUILD_TESTS=OFF -DWEFT_BUILD_COMMAND=OFF)
expect_one_error "weft needs xsimd 13.2" "${configure[@]}" -DCMAKE_PREFIX_PATH="$old_xsimd;$current"
expect_one_error "weft needs xtensor 0.25" "${configure[@]}" -DCMAKE_PREFIX_PATH="$old_xtensor;$current"
