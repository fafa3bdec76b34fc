# For a machine that has a GPU but no nvcc 13. The scripts install it into .deps/cuda.
name: linalgd-cuda
channels:
  - conda-forge
dependencies:
  - cuda-version=13.0
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-cudart-static
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
