# The libraries that `./dev` installs into .deps/env.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - xtensor=0.27.1
  - xsimd=13.2
  - nlohmann_json=3.12
  - catch2=3
  - cli11=2  # the command only
  - zlib  # the command and the tests only
  - cereal=1.3  # tests only
  - eigen=5  # benchmarks only
  - openblas  # benchmarks only
  - openmpi  # tests only
  - cmake>=3.25
  - ninja
  - ccache
