# shellcheck shell=bash
# ./dev lint and ./dev format. Both take files and folders to limit themselves to.

python_tools=$root/.deps/tools/bin
paths=()

clang_format() {
  has clang-format-19 || need_apt clang-format-19
  local folders=("$root"/{include,src,tests,tools,bench,examples})
  find "${paths[@]:-${folders[@]}}" -name '*.[ch]pp' -print0 | xargs -0 -r clang-format-19 "$@"
}

ruff() {
  need_venv tools tools/requirements.txt
  local path targets=()
  for path in "${paths[@]:-$root}"; do
    if [[ -d $path || $path == *.py ]]; then targets+=("$path"); fi
  done
  ((${#targets[@]} == 0)) || "$python_tools/ruff" "$@" --quiet "${targets[@]}"
}

compile_check() {
  need_environment
  need_autodiff_peers
  configure "$build/lint" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DWEFT_BUILD_BENCHMARKS=ON
  run_tool lint --build "$build/lint" --jobs "$jobs" "$1" "${paths[@]}"
}

lint_format() { clang_format --dry-run --Werror; }

lint_python() {
  ruff check
  ruff format --check
  (cd "$root" && "$python_tools/mypy")
}

lint_layers() { run_tool lint --build "$build/lint" layers; }

lint_single() { run_tool amalgamate --check; }

lint_headers() { compile_check headers; }

lint_tidy() {
  need_apt clang-19 clang-tidy-19 libomp-19-dev
  compile_check tidy
}

# Runs every check asked for, even after one has failed.
lint() {
  local argument check checks=() failed=() start
  for argument; do
    if declare -F "lint_$argument" > /dev/null; then
      checks+=("$argument")
    else
      [[ -e $argument ]] || fail "$argument is neither a check nor a path"
      paths+=("$argument")
    fi
  done
  ((${#checks[@]})) || checks=(format python layers single headers tidy)
  for check in "${checks[@]}"; do
    start=$SECONDS
    attempt "lint_$check"
    ((attempt_status == 0)) || failed+=("$check")
    echo "lint: $check took $((SECONDS - start)) s"
  done
  ((${#failed[@]} == 0)) || fail "lint failed: ${failed[*]}"
}

format() {
  paths=("$@")
  clang_format -i
  ruff check --select I --fix
  ruff format
}
