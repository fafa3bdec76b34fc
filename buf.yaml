version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore:
    # gRPC defines this one, and its names are not ours to choose.
    - proto/grpc
  ignore_only:
    # It would have DType's values start with D_TYPE_.
    ENUM_VALUE_PREFIX:
      - proto/linalgd/v1/tensor.proto
breaking:
  use:
    - FILE
