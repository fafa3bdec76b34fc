#include "server/auth/gate.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>

#include "core/error.h"
#include "server/rpc/metadata.h"
#include "server/sockets/peers.h"

namespace linalgd {
namespace {

namespace experimental = grpc::experimental;

std::string_view BearerToken(const grpc::ServerContextBase& context) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view value = HeaderOf(context, "authorization");
  if (Lowercase(value.substr(0, kScheme.size())) != kScheme) return {};
  return Trim(value.substr(kScheme.size()));
}

// The handshake has verified any certificate that was shown.
bool ShowedCertificate(const grpc::ServerContextBase& context) {
  const auto auth = context.auth_context();
  return auth && !auth->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty();
}

class BuiltInGuard : public experimental::Interceptor {
 public:
  BuiltInGuard(Gate& gate, Refusals& refusals, grpc::ServerContextBase& context)
      : gate_(gate), refusals_(refusals), context_(context) {}

  void Intercept(experimental::InterceptorBatchMethods* methods) override {
    if (methods->QueryInterceptionHookPoint(
            experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      try {
        gate_.Identify(context_);
      } catch (const Error& error) {
        refusals_.Record(error, *gate_.tenants().stranger());
        // An interceptor has no way to answer in the service's place, but this.
        grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_UNAUTHENTICATED, error.what(),
                                     nullptr);
      }
    }
    methods->Proceed();
  }

 private:
  Gate& gate_;
  Refusals& refusals_;
  grpc::ServerContextBase& context_;
};

class BuiltInGuards : public experimental::ServerInterceptorFactoryInterface {
 public:
  BuiltInGuards(Gate& gate, Refusals& refusals) : gate_(gate), refusals_(refusals) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* rpc) override {
    const std::string_view method = rpc->method() != nullptr ? rpc->method() : "";
    // Our own handlers ask the gate themselves, so that their refusals have a reason.
    if (method.starts_with("/grpc.health.v1.Health/") || method.starts_with("/linalgd.v1.")) {
      return nullptr;
    }
    return new BuiltInGuard(gate_, refusals_, *rpc->server_context());
  }

 private:
  Gate& gate_;
  Refusals& refusals_;
};

}  // namespace

Gate::Gate(const Security& security)
    : security_(security),
      callers_(security.auth_token_file),
      operators_(security.admin_token_file),
      tenants_(security) {
  if (has_tls()) certificates_.emplace(security);
}

std::shared_ptr<grpc::ServerCredentials> Gate::MakeCredentials() const {
  return certificates_ ? certificates_->MakeCredentials() : grpc::InsecureServerCredentials();
}

std::unique_ptr<experimental::ServerInterceptorFactoryInterface> Gate::MakeInterceptor(
    Refusals& refusals) {
  return std::make_unique<BuiltInGuards>(*this, refusals);
}

TenantPtr Gate::Identify(const grpc::ServerContextBase& context) {
  const bool mutual_tls = !security_.tls_client_ca.empty();
  if (mutual_tls && !ShowedCertificate(context)) {
    Fail(Reason::kUnauthenticated, "this server needs a client certificate");
  }
  // A tenant must not escape its limits by leaving its token out.
  const bool needs_token = callers_.enabled() || (tenants_.has_file() && !mutual_tls);
  const std::string_view token = needs_token || tenants_.has_file() ? BearerToken(context) : "";
  if (!token.empty()) {
    if (TenantPtr tenant = tenants_.WithToken(token)) return tenant;
    if (!callers_.Contains(token) && !operators_.Contains(token)) {
      Fail(Reason::kUnauthenticated, "the bearer token is not one of this server's");
    }
  } else if (needs_token) {
    Fail(Reason::kUnauthenticated, "this server needs the header `authorization: Bearer TOKEN`");
  }
  if (TenantPtr tenant = mutual_tls && tenants_.has_file() ? FindByCertificate(context) : nullptr) {
    return tenant;
  }
  return tenants_.AtAddress(HostOfPeer(context.peer()));
}

TenantPtr Gate::FindByCertificate(const grpc::ServerContextBase& context) const {
  const auto auth = context.auth_context();
  for (const char* property : {GRPC_X509_SAN_PROPERTY_NAME, GRPC_X509_CN_PROPERTY_NAME}) {
    for (const grpc::string_ref& subject : auth->FindPropertyValues(property)) {
      if (TenantPtr tenant = tenants_.WithCertificate({subject.data(), subject.size()}))
        return tenant;
    }
  }
  return nullptr;
}

void Gate::RequireOperator(const grpc::ServerContextBase& context) const {
  if (!checks_callers() && !operators_.enabled()) return;
  if (!operators_.Contains(BearerToken(context))) {
    Fail(Reason::kNotAnOperator, "this needs a token from the server's --admin-token-file");
  }
}

void Gate::Reload() {
  if (certificates_) certificates_->Reload();
  callers_.Reload();
  operators_.Reload();
  tenants_.Reload();
}

}  // namespace linalgd
