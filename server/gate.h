// Who may call. Everything but health passes through here.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <memory>

#include "server/config.h"
#include "server/tokens.h"

namespace linalgd {

class Gate {
 public:
  // Throws std::runtime_error for a file that is of no use.
  explicit Gate(const Security& security);

  // They follow changes to the certificate files by themselves.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;
  // Closes the services that gRPC itself provides, such as reflection.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeInterceptor() const;

  // These throw Error.
  void RequireCaller(const grpc::ServerContextBase& context) const;
  void RequireOperator(const grpc::ServerContextBase& context) const;

  void ReloadTokens();

  bool has_tls() const { return !security_.tls_cert.empty(); }
  bool checks_callers() const { return callers_.enabled() || !security_.tls_client_ca.empty(); }

 private:
  Security security_;
  TokenFile callers_;
  TokenFile operators_;
};

}  // namespace linalgd
