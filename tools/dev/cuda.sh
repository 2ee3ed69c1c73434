# shellcheck shell=bash
# ./dev cuda and ./dev gpu. docs/cuda.md says what each checks.

[[ $(uname) == Linux ]] || fail "the CUDA back end needs Linux"

# Sets cuda_includes and nvrtc, from the installed toolkit if it has all that is needed, and else from NVIDIA's wheels.
need_cuda_files() {
  local home=${CUDA_HOME:-/usr/local/cuda}
  if [[ -f $home/include/cudnn.h && -f $home/include/cublas_v2.h && -f $home/lib64/libnvrtc.so.13 ]]; then
    cuda_includes=$home/include nvrtc=$home/lib64/libnvrtc.so.13
    return
  fi
  need_venv cuda tests/cuda/requirements.txt
  home=$(echo "$root"/.deps/cuda/lib/python*/site-packages/nvidia)
  cuda_includes="$home/cu13/include;$home/cudnn/include" nvrtc=$home/cu13/lib/libnvrtc.so.13
}

dev_cuda() {
  local cuda_includes nvrtc folder=$build/tests/cuda
  need_environment
  need_cuda_files
  configure "$build" "-DWEFT_CUDA_INCLUDE=$cuda_includes"
  cmake --build "$build" --target cuda_declarations real_nvrtc cuda_tests manual example_fashion_mnist
  run_tests "$build" --tests-regex '^(cuda|cuda_table|manual)$'
  train_on_stand_in "$folder"
  "$folder/real_nvrtc" "$nvrtc" "$folder/benchmark" --no-spills
  "$folder/real_nvrtc" "$nvrtc" "$folder/sources"
}

# The Fashion-MNIST example on a few blank images, for its kernels' sources.
train_on_stand_in() {
  local data=$1/blank part
  rm -rf "$data" && mkdir "$data"
  for part in train t10k; do
    head -c $((16 + 4 * 28 * 28)) /dev/zero > "$data/$part-images-idx3-ubyte"
    head -c $((8 + 4)) /dev/zero > "$data/$part-labels-idx1-ubyte"
  done
  LD_LIBRARY_PATH=$1/stand_in${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} WEFT_CUDA_CACHE='' STAND_IN_SOURCES=$1/sources \
    "$build/examples/fashion_mnist" "$data" "$data/logs" --device cuda | grep "test accuracy 100%"
}

dev_gpu() {
  local folder=${1:-$build/gpu} from=$build/release/gpu library
  need_environment
  configure "$from" -DWEFT_ARCH=-march=x86-64-v3 -DWEFT_BENCH_ARCH=x86-64-v3 -DWEFT_BUILD_BENCHMARKS=ON
  cmake --build "$from" --target cuda_tests bench_cuda
  mkdir -p "$folder/lib"
  strip -o "$folder/cuda_tests" "$from/tests/cuda/cuda_tests"
  strip -o "$folder/bench_cuda" "$from/bench/cuda"
  for library in $(ldd "$from/tests/cuda/cuda_tests" | awk '/Catch2|stdc\+\+|gomp|gcc_s/ { print $3 }'); do
    strip -o "$folder/lib/${library##*/}" "$library"
  done
  cp "$root/bench/cuda/peers.py" "$root/tests/cuda/run_on_gpu.sh" "$folder"
  echo "Copy $folder to a machine with a GPU, and there: bash run_on_gpu.sh"
}
