// gRPC servers and their ports.
#pragma once

#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "server/auth/gate.h"
#include "server/config.h"
#include "server/observe/metrics.h"
#include "server/sockets/connections.h"
#include "server/sockets/port.h"

namespace linalgd {

class Listener {
 public:
  // The API, with reflection and health. Throws std::runtime_error.
  Listener(const Config& config, Gate& gate, grpc::Service& service, Metrics& metrics,
           Refusals& refusals);
  // Health alone, in plain text. Throws std::runtime_error.
  explicit Listener(const std::string& address);

  // With the real port.
  const std::string& address() const { return address_; }

  // Of the API.
  Connections& connections() const { return *connections_; }

  void SetHealth(bool ready, bool alive);
  // Lets the replies that are on their way arrive, until the deadline.
  void Shutdown(Time deadline);

 private:
  void Start(grpc::ServerBuilder& builder, const std::string& address, const char* flag);

  std::string address_;
  std::unique_ptr<grpc::CallbackGenericService> nothing_else_;
  std::vector<std::unique_ptr<grpc::Service>> reflection_;
  std::shared_ptr<Connections> connections_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Port> port_;  // Of the API. gRPC listens for health by itself.
};

// Whether only this machine can reach an address.
bool IsLocal(const std::string& address);

}  // namespace linalgd
