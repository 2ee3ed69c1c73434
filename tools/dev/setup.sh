# shellcheck shell=bash
# What ./dev installs. Each function does nothing when its work is already done.

env_dir=$root/.deps/env

fail() {
  echo "dev: $*" >&2
  exit 1
}

has() { command -v "$1" > /dev/null; }

# attempt COMMAND...: runs it in a subshell and sets attempt_status. Testing it would switch off `set -e` inside.
attempt() {
  set +e
  (set -e && "$@")
  attempt_status=$?
  set -e
}

# need_apt PACKAGE...: Debian's packages. Installs them when run as root, and otherwise says how to.
need_apt() {
  if ! has dpkg-query; then
    echo "dev: assuming that this system has what Debian calls: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || fail "first run: sudo apt-get install ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# The libraries and build tools of environment.yml. Without a conda client, CMake finds or fetches the libraries.
need_environment() {
  if ! cmp -s "$root/environment.yml" "$env_dir/environment.yml"; then
    local action=create
    [[ -d $env_dir/conda-meta ]] && action=update
    if has micromamba; then
      micromamba "${action/update/install}" --yes --prefix "$env_dir" --file "$root/environment.yml"
    elif has mamba || has conda; then
      CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(command -v mamba || command -v conda)" env "$action" \
        --prefix "$env_dir" --file "$root/environment.yml"
    else
      has cmake || fail "install micromamba, mamba or conda, or else CMake 3.25 or later"
      echo "dev: no micromamba, mamba or conda on PATH, so CMake will find or fetch the libraries" >&2
      return
    fi
    cp "$root/environment.yml" "$env_dir/"
  fi
  export PATH=$env_dir/bin:$PATH
  export CMAKE_PREFIX_PATH=$env_dir${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
}

# need_prefix FOLDER PACKAGE...: conda-forge's packages, apart from the environment.
need_prefix() {
  local prefix=$1
  shift
  [[ -f $prefix/packages && $(< "$prefix/packages") == "$*" ]] && return
  rm -rf "$prefix"
  "$(command -v micromamba || command -v mamba || command -v conda)" create --yes --quiet --prefix "$prefix" \
    --override-channels --channel conda-forge "$@" || fail "could not install $* from conda-forge"
  echo "$*" > "$prefix/packages"
}

# The C++ peers of bench/gradbench. Their headers and Adept's static library need none of their dependencies, which
# would hold the environment to an old OpenBLAS.
need_autodiff_peers() {
  [[ -d $env_dir ]] || return 0
  need_prefix "$root/.deps/autodiff" --no-deps adept cppad ceres-solver=2.2
  export CMAKE_PREFIX_PATH=$CMAKE_PREFIX_PATH:$root/.deps/autodiff
}

# need_venv NAME REQUIREMENTS: the Python environment .deps/NAME.
need_venv() {
  local venv=$root/.deps/$1 requirements=$root/$2
  cmp -s "$requirements" "$venv/requirements.txt" && return
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv" || fail "install Python 3.11 with its venv module"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

# link_from PREFIX: a CMake option. conda-forge's Catch2 is a shared library that needs the newer libstdc++ beside it.
link_from() { echo "-DCMAKE_EXE_LINKER_FLAGS=-L$1/lib -Wl,-rpath,$1/lib"; }

# configure FOLDER [CMAKE OPTION...]
configure() {
  local folder=$1
  shift
  local options=(-DCMAKE_CXX_SCAN_FOR_MODULES=OFF)
  if has ninja; then options+=(-G Ninja); fi
  if has ccache; then
    # Without that sloppiness ccache skips whatever uses a precompiled header. With a base folder, checkouts share a cache.
    local settings="CCACHE_SLOPPINESS=pch_defines,time_macros;CCACHE_BASEDIR=$root"
    options+=("-DCMAKE_CXX_COMPILER_LAUNCHER=env;$settings;ccache")
  fi
  if [[ -d $env_dir/lib ]]; then options+=("$(link_from "$env_dir")"); fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "${options[@]}" "$@" > /dev/null
}
