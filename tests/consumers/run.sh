#!/usr/bin/env bash
# Builds and runs the README's first example outside the checkout, in each way that weft can be added to a project.
set -euo pipefail
unset CMAKE_BUILD_TYPE

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -R "$root/tests/consumers" .
awk '/^```cpp/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" > consumers/readme_example.inc
mkdir source
cp -R "$root"/{CMakeLists.txt,LICENSE,cmake,include,src} source

# consume NAME PROJECT [CMAKE OPTION...]
consume() {
  echo "consumer: $1"
  cmake -S "consumers/$2" -B "$1" --log-level=WARNING "${@:3}" > /dev/null
  cmake --build "$1" > "$1/log" || { cat "$1/log" && false; }
  (cd "$1" && ./consumer)
}

cmake -S source -B package -DWEFT_BUILD_TESTS=OFF -DWEFT_BUILD_COMMAND=OFF > /dev/null
cmake --install package --prefix prefix > /dev/null
(cd package && cpack > /dev/null)
mkdir unpacked
tar -xzf package/weft-*.tar.gz -C unpacked --strip-components=1
# Neither package may lean on the folders that it was made from.
mv source repository
rm -r package

consume installed find_package -Dweft_DIR="$work/prefix/share/cmake/weft"
consume archive find_package -Dweft_DIR="$work/unpacked/share/cmake/weft"

cmake --install "$WEFT_BUILD" --prefix built > /dev/null
consume compiled find_package -Dweft_DIR="$work/built/share/cmake/weft" -DWEFT_TARGET=weft::compiled

consume subdirectory add_subdirectory -DWEFT_SOURCE="$work/repository"
cmake --install subdirectory --prefix leaked > /dev/null
if [[ -e leaked || -e subdirectory/weft/src/libweft_compiled.a ]]; then
  echo "weft's install rules or its library leak through add_subdirectory" >&2
  exit 1
fi

git -C repository init --quiet --initial-branch=main
git -C repository add .
git -C repository -c user.name=weft -c user.email=weft@example.invalid commit --quiet --no-gpg-sign -m weft
consume fetched fetch_content -DWEFT_URL="file://$work/repository"

# Stand-ins for the upstream releases show which ones are fetched, and with what options.
echo "consumer: nothing installed"
stand_ins=()
for name in xtl xsimd xtensor nlohmann_json; do
  stand_ins+=("-DFETCHCONTENT_SOURCE_DIR_${name^^}=$work/consumers/upstream" "-DCMAKE_DISABLE_FIND_PACKAGE_$name=ON")
done
cmake -S consumers/fetch_content -B bare -DWEFT_URL="file://$work/repository" "${stand_ins[@]}" \
  -DBUILD_TESTS=ON -DBUILD_BENCHMARK=ON -DBUILD_EXAMPLES=ON > /dev/null

echo "consumer: bundle"
"$root/dev" bundle bundle > /dev/null
"${CXX:-c++}" -std=c++20 -O2 -march=native -isystem bundle consumers/{main,second}.cpp -o bundled
./bundled
echo "Every consumer built and ran."
