// Who may call, and as which tenant. Everything but health passes through here.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <memory>
#include <optional>

#include "server/auth/certificates.h"
#include "server/auth/tenants.h"
#include "server/auth/tokens.h"
#include "server/config.h"
#include "server/observe/refusals.h"

namespace linalgd {

class Gate {
 public:
  // Throws std::runtime_error for a file that is of no use.
  explicit Gate(const Security& security);

  std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;
  // Closes the services that do not ask the gate themselves, such as reflection.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeInterceptor(
      Refusals& refusals);

  // These throw Error.
  TenantPtr Identify(const grpc::ServerContextBase& context);
  // For a caller that has passed the last.
  void RequireOperator(const grpc::ServerContextBase& context) const;

  // Reads all files again. Only one thread may call it.
  void Reload();

  bool has_tls() const { return !security_.tls_cert.empty(); }
  bool checks_callers() const {
    return callers_.enabled() || tenants_.has_file() || !security_.tls_client_ca.empty();
  }
  Tenants& tenants() { return tenants_; }

 private:
  TenantPtr FindByCertificate(const grpc::ServerContextBase& context) const;

  Security security_;
  TokenFile callers_;
  TokenFile operators_;
  Tenants tenants_;
  std::optional<Certificates> certificates_;
};

}  // namespace linalgd
