# The C++ toolchain and libraries. The scripts install them into .deps/env.
name: linalgd
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja=1
  - ccache=4
  - patchelf=0
  - libgrpc=1.83
  - prometheus-cpp=1.3
  - spdlog=1
  - cli11=2
  - yaml-cpp=0.8
  - openblas=0.3
  - zlib=1
  - libzip=1
  - gtest=1
  - gmock=1
  - python=3.12
  - pip
  - grpcurl=1
