# The linters, and the compiler of the fuzzers. The scripts install them into .deps/lint.
name: linalgd-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - clang-22
  - compiler-rt=22
  - buf=1
  - shellcheck=0
