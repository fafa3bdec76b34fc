// The C++ client of linalgd.
#pragma once

#include <grpcpp/support/status.h>

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>

#include "linalgd/v1/admin.pb.h"
#include "linalgd/v1/compute.pb.h"

namespace linalgd {

struct ClientOptions {
  std::string token;  // Sent as a bearer token.

  // TLS is on if `tls` is set or a file is named. The files are PEM.
  bool tls = false;
  std::string tls_ca;  // The system's roots by default.
  std::string tls_cert;
  std::string tls_key;
  std::string tls_server_name;  // The name to expect, if not the address's.

  // For each call, with its retries. Zero means none.
  std::chrono::milliseconds timeout{0};
  // How long a call is retried while the server is unavailable or busy.
  std::chrono::milliseconds patience{std::chrono::seconds(30)};
};

class RpcError : public std::runtime_error {
 public:
  RpcError(const grpc::Status& status, std::string reason);

  grpc::StatusCode code() const { return code_; }
  // The server's `linalgd-reason`; empty if the error is gRPC's own.
  const std::string& reason() const { return reason_; }

 private:
  grpc::StatusCode code_;
  std::string reason_;
};

// Thread-safe. The methods throw RpcError.
class Client {
 public:
  // `address` is any gRPC target, such as "localhost:50051" or "dns:///linalgd-headless:50051".
  // Throws std::invalid_argument for a file that cannot be read.
  explicit Client(const std::string& address, const ClientOptions& options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Balanced over the healthy replicas, and retried.
  v1::ComputeResponse Compute(const v1::ComputeRequest& request) const;

  // These are about one replica: the first that can be reached. They are tried once.
  v1::GetServerInfoResponse ServerInfo() const;
  v1::GetStatusResponse Status() const;
  // `service` is "" for readiness, or "liveness".
  bool IsServing(const std::string& service = "") const;
  void Drain(const std::string& device) const;
  void Resume(const std::string& device) const;
  v1::ComputeResponse InjectFault(v1::FaultKind kind, bool once,
                                  const v1::ComputeRequest& request) const;

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace linalgd
