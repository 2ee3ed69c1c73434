#!/usr/bin/env bash
# Runs in the folder that `./dev gpu` builds: the tests, the same under compute-sanitizer, and then the benchmarks.
# usage: run_on_gpu.sh [tests] [memcheck] [racecheck] [benchmarks]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
export WEFT_CUDA_CACHE=$PWD/cache
own_libraries=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# in_shards NAME FILTER [WRAPPER...]: the tests side by side, since most of their time goes to NVRTC.
in_shards() {
  local name=$1 filter=$2 shards=8 shard jobs=() failed=0 start=$SECONDS
  for ((shard = 0; shard < shards; ++shard)); do
    LD_LIBRARY_PATH=$own_libraries OMP_NUM_THREADS=2 "${@:3}" ./cuda_tests "$filter" --order decl \
      --shard-count $shards --shard-index $shard > "$name-$shard.log" 2>&1 &
    jobs+=($!)
  done
  for shard in "${!jobs[@]}"; do
    wait "${jobs[shard]}" || { failed=1 && head -n 60 "$name-$shard.log"; }
  done
  ((failed == 0)) || { echo "$name: FAILED" && exit 1; }
  echo "$name: passed in $((SECONDS - start)) s"
}

# Some tests make calls that must fail.
sanitizer=(compute-sanitizer --error-exitcode 1 --report-api-errors no --tool)

(($#)) || set -- tests memcheck racecheck benchmarks
for step; do
  case $step in
    tests) in_shards tests "~[.],[large]" ;;
    memcheck | racecheck) in_shards "$step" "~[.]" "${sanitizer[@]}" "$step" ;;
    benchmarks) python3 peers.py env "LD_LIBRARY_PATH=$own_libraries" ./bench_cuda ;;
    *) echo "there is no step $step" >&2 && exit 2 ;;
  esac
done
