# shellcheck shell=bash
# ./dev fuzz [--seconds N] [TARGET...]: the targets of tests/fuzz/targets, one after another; all by default.

dev_fuzz() {
  local seconds=300 targets=() target
  while (($#)); do
    if [[ $1 == --seconds ]]; then
      [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || fail "--seconds takes a positive number"
      seconds=$2
      shift
    else
      [[ -f $root/tests/fuzz/targets/$1.cpp ]] || fail "$1 is not a target in tests/fuzz/targets"
      targets+=("$1")
    fi
    shift
  done
  ((${#targets[@]})) || mapfile -t targets < <(basename -s .cpp "$root"/tests/fuzz/targets/*.cpp)

  need_apt clang-19 libclang-rt-19-dev llvm
  need_environment
  local folder=$build/fuzz
  root=$root/tests/fuzz configure "$folder" -DCMAKE_CXX_COMPILER=clang++-19
  cmake --build "$folder" --target write_seeds "${targets[@]/#/fuzz_}"
  "$folder/write_seeds" "$folder/seeds"

  for target in "${targets[@]}"; do
    mkdir -p "$folder/corpus/$target" "$folder/findings"
    # An import and a run have so many edges that weighing them would take most of the time.
    local counts_hits=1
    [[ $target != tensorflow && $target != mxnet && $target != onnx ]] || counts_hits=0
    local dictionary=()
    [[ ! -s $folder/seeds/$target.dict ]] || dictionary=(-dict="$folder/seeds/$target.dict")
    UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 "$folder/fuzz_$target" -max_total_time="$seconds" \
      -rss_limit_mb=2048 -malloc_limit_mb=256 -timeout=25 -max_len=8192 -verbosity=0 -print_final_stats=1 \
      -entropic=0 -use_counters="$counts_hits" "${dictionary[@]}" \
      -artifact_prefix="$folder/findings/$target-" "$folder/corpus/$target" "$folder/seeds/$target" ||
      fail "to repeat the finding, run $folder/fuzz_$target on its file in $folder/findings"
    echo "fuzz: $target found nothing in $seconds s"
  done
}
