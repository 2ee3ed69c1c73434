# shellcheck shell=bash
# ./dev matrix: the tests on other toolchains, each in a folder of its own. docs/toolchains.md has the table.

all_configurations=(avx512 sanitizers threads newest aarch64 windows too-old)
prefixes=$root/.deps/matrix

skip() {
  echo "skipped: $*" | tee "$summary"
  exit 0
}

need_instructions() {
  local flag
  for flag; do grep -qw "$flag" /proc/cpuinfo || skip "this processor lacks $flag"; done
}

need_clang() { need_apt clang-19 libclang-rt-19-dev libomp-19-dev llvm-19; }

# expect_toolchain PATTERN: fails unless the build has the compiler, instructions and libraries that it is meant to.
expect_toolchain() {
  cmake --build "$folder" --target toolchain
  ${emulator:-} "$folder/tests/toolchains/toolchain" | tee "$summary"
  # shellcheck disable=SC2053
  [[ $(< "$summary") == $1 ]] || fail "expected the toolchain $1"
}

build_and_test() {
  cmake --build "$folder" -- -k 0
  run_tests "$folder"
}

matrix_avx512() {
  need_instructions avx512{f,bw,dq,vl}
  local folder=$build # that of ./dev test
  configure "$folder"
  expect_toolchain "*, avx512, xsimd 13.2.*, xtensor 0.27.*, OpenMP"
  build_and_test
}

matrix_sanitizers() {
  need_instructions avx2 fma
  need_clang
  configure "$folder" -DCMAKE_CXX_COMPILER=clang++-19 -DWEFT_ARCH=-march=x86-64-v3 \
    -DWEFT_SANITIZE=address,undefined -DWEFT_BUILD_EXAMPLES=OFF
  expect_toolchain "Clang 19.*, avx2_fma, xsimd 13.2.*, xtensor 0.27.*, OpenMP"
  # libomp leaks when it enlarges a team that it has kept, so it is told to keep none.
  KMP_HOT_TEAMS_MAX_LEVEL=0 UBSAN_OPTIONS=print_stacktrace=1 build_and_test
}

matrix_threads() {
  need_clang
  configure "$folder" -DCMAKE_CXX_COMPILER=clang++-19 -DWEFT_SANITIZE=thread
  expect_toolchain "Clang 19.*, OpenMP"
  cmake --build "$folder" --target threads_tests race -- -k 0
  run_tests "$folder" --tests-regex '^(threads|race)$'
}

matrix_newest() {
  need_prefix "$prefixes/gcc" gxx_impl_linux-64 libstdcxx
  need_prefix "$prefixes/xsimd-14" xsimd=14
  configure "$folder" -DCMAKE_CXX_COMPILER="$prefixes/gcc/bin/x86_64-conda-linux-gnu-g++" \
    -DWEFT_ARCH=-march=x86-64 -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON \
    -DCMAKE_PREFIX_PATH="$prefixes/xsimd-14" "$(link_from "$prefixes/gcc")"
  expect_toolchain "GCC *, sse2, xsimd 14.*, xtensor 0.27.*, no OpenMP"
  build_and_test
}

matrix_aarch64() {
  need_apt g++-aarch64-linux-gnu qemu-user catch2
  need_prefix "$prefixes/xtensor-0.25" xtensor=0.25 nlohmann_json=3.12 cereal=1.3
  need_prefix "$prefixes/xsimd-13.2" xsimd=13.2
  local emulator=qemu-aarch64
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_CPU=cortex-a72
  configure "$folder" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CROSSCOMPILING_EMULATOR=$emulator \
    -DWEFT_ARCH=-march=armv8-a -DCMAKE_CXX_FLAGS=-Wno-psabi -DWEFT_BUILD_EXAMPLES=OFF \
    -DCMAKE_PREFIX_PATH="$prefixes/xtensor-0.25;$prefixes/xsimd-13.2" -DCMAKE_EXE_LINKER_FLAGS= \
    -DCMAKE_DISABLE_FIND_PACKAGE_ZLIB=ON \
    -DCMAKE_PROJECT_weft_INCLUDE="$root/tests/toolchains/catch2_version_2/Catch2.cmake"
  expect_toolchain "GCC *, neon, xsimd 13.2.*, xtensor 0.25.*, OpenMP"
  build_and_test
}

matrix_windows() {
  need_apt g++-mingw-w64-x86-64-posix
  # Assembling and linking it would take ten times as long.
  x86_64-w64-mingw32-g++-posix -fsyntax-only -std=c++20 -fopenmp -Wall -Wextra -Werror -I "$root/include" \
    -isystem "$env_dir/include" "$root/tests/toolchains/windows.cpp"
  echo "the headers compile with MinGW after <windows.h>" > "$summary"
}

matrix_too-old() {
  need_clang
  need_prefix "$prefixes/xsimd-10" xsimd=10
  need_prefix "$prefixes/xtensor-0.24" xtensor=0.24
  bash "$root/tests/toolchains/too_old.sh" "$env_dir" "$prefixes/xsimd-10" "$prefixes/xtensor-0.24"
  echo "one error each for C++17, xsimd 10 and xtensor 0.24" > "$summary"
}

# Runs every configuration asked for, even after one has failed.
matrix() {
  local name folder summary start result lines=() failed=()
  (($#)) || set -- "${all_configurations[@]}"
  for name; do
    declare -F "matrix_$name" > /dev/null || fail "$name is not a configuration; they are: ${all_configurations[*]}"
  done
  need_environment
  [[ -d $env_dir ]] || fail "matrix needs micromamba, mamba or conda on PATH"
  export OMP_WAIT_POLICY=passive # some tests start more threads than there are cores
  for name; do
    echo "matrix: $name"
    folder=$build/matrix/$name summary=$build/matrix/$name/summary start=$SECONDS
    mkdir -p "$folder"
    : > "$summary"
    attempt "matrix_$name"
    if ((attempt_status != 0)); then
      failed+=("$name")
      result=FAILED
    elif [[ $(< "$summary") == skipped* ]]; then
      result=-
    else
      result=passed
    fi
    lines+=("$(printf '%-10s  %-6s %5d s  %s' "$name" $result $((SECONDS - start)) "$(< "$summary")")")
  done
  printf '%s\n' "" "${lines[@]}"
  ((${#failed[@]} == 0)) || fail "matrix failed: ${failed[*]}"
}
