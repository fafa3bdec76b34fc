#pragma once

#include <grpcpp/channel.h>

#include "client/cpp/carriers/carrier.h"

namespace linalgd::detail {

// These carry small calls through `options.local_socket`, with their elements in the packet. They
// take no parcel without that option, or if the server's socket takes no such calls.

// Looks for the socket's server among the replicas that `dial` reaches at random. Until it has been
// found once, a call that cannot find it fails with the reason NO_LOCAL_SOCKET.
Carrier LocalCarrier(const ClientOptions& options,
                     std::function<std::shared_ptr<grpc::Channel>()> dial);
// For the calls that must reach the replica behind `channel`, which need not own the socket.
Carrier LocalCarrier(const ClientOptions& options, std::shared_ptr<grpc::Channel> channel);

}  // namespace linalgd::detail
