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
  # The baseline has neither. The Java package is the one that protoc chose by itself, and a Go
  # package had to be given on protoc's command line, which still overrides ours.
  except:
    - FILE_SAME_GO_PACKAGE
    - FILE_SAME_JAVA_PACKAGE
