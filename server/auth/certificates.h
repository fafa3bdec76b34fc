// The files behind TLS, which may change while the server runs. gRPC's own watcher loads whatever
// it finds, and ends the process on an empty file, so gRPC gets only what has been checked here.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>

#include <memory>
#include <string>

#include "server/config.h"

namespace linalgd {

// Not thread-safe, but its credentials are.
class Certificates {
 public:
  // Throws std::runtime_error for a file that is of no use.
  explicit Certificates(Security security);

  // They follow each Reload().
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;

  // A file that is of no use leaves the last good one in place, with a warning.
  void Reload();

 private:
  using Provider = grpc::experimental::InMemoryCertificateProvider;

  // The server's certificate with its key, or the clients' authority. Each changes by itself.
  struct Item {
    std::string loaded;
    std::string complaint;  // The last, so that it is not repeated every second.
  };

  // These return whether anything changed, or throw std::runtime_error.
  bool LoadIdentity();
  bool LoadAuthority();

  const Security security_;
  // One serves both, since gRPC complains of a provider that lacks either.
  std::shared_ptr<Provider> provider_ = std::make_shared<Provider>();
  Item identity_;
  Item authority_;
};

}  // namespace linalgd
