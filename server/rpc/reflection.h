// gRPC's reflection, with the comments of the protos, which give the operations' shapes.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>
#include <vector>

namespace linalgd {

// One for each version of the protocol.
std::vector<std::unique_ptr<grpc::Service>> MakeReflectionServices();

}  // namespace linalgd
