// Who may call. Everything but health passes through here.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <memory>
#include <optional>

#include "server/auth/certificates.h"
#include "server/auth/tokens.h"
#include "server/config.h"

namespace linalgd {

class Gate {
 public:
  // Throws std::runtime_error for a file that is of no use.
  explicit Gate(const Security& security);

  std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;
  // Closes the services that gRPC itself provides, such as reflection.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeInterceptor() const;

  // These throw Error.
  void RequireCaller(const grpc::ServerContextBase& context) const;
  void RequireOperator(const grpc::ServerContextBase& context) const;

  // Reads the tokens and the certificates again. Only one thread may call it.
  void Reload();

  bool has_tls() const { return !security_.tls_cert.empty(); }
  bool checks_callers() const { return callers_.enabled() || !security_.tls_client_ca.empty(); }

 private:
  Security security_;
  TokenFile callers_;
  TokenFile operators_;
  std::optional<Certificates> certificates_;
};

}  // namespace linalgd
