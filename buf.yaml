version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore:
    # gRPC defines this one, and its names are not ours to choose.
    - proto/grpc
breaking:
  use:
    - FILE
