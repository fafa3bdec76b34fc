# NVIDIA's libraries, for a machine that has a GPU but no CUDA 13 toolkit. The scripts install them
# into .deps/cuda.
name: linalgd-cuda
channels:
  - conda-forge
dependencies:
  - cuda-version=13.0
  - cuda-cudart-dev
  - cuda-crt-dev_linux-64
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
