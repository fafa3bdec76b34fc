// What most files that use gRPC include. scripts/lint precompiles it, since parsing it anew for each
// would be most of clang-tidy's time.
#include <grpcpp/grpcpp.h>

#include <filesystem>
#include <future>

#include "linalgd/v1/service.grpc.pb.h"
