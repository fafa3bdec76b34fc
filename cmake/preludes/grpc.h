// What most files that use gRPC include.
#include <grpcpp/grpcpp.h>

#include <future>

#include "cmake/preludes/standard.h"
#include "linalgd/v1/service.grpc.pb.h"
