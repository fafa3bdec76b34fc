# The compiler of the Go example. install-go puts it into .deps/go.
name: linalgd-go
channels:
  - conda-forge
dependencies:
  - go-nocgo=1.26
