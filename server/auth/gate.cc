#include "server/auth/gate.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>

#include "core/error.h"

namespace linalgd {
namespace {

namespace experimental = grpc::experimental;

std::string_view BearerToken(const grpc::ServerContextBase& context) {
  constexpr std::string_view kScheme = "bearer ";
  const auto found = context.client_metadata().find("authorization");
  if (found == context.client_metadata().end()) return {};
  const std::string_view value(found->second.data(), found->second.size());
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
  BuiltInGuard(const Gate& gate, grpc::ServerContextBase& context)
      : gate_(gate), context_(context) {}

  void Intercept(experimental::InterceptorBatchMethods* methods) override {
    if (methods->QueryInterceptionHookPoint(
            experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      try {
        gate_.RequireCaller(context_);
      } catch (const Error& error) {
        // An interceptor has no way to answer in the service's place, but this.
        grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_UNAUTHENTICATED, error.what(),
                                     nullptr);
      }
    }
    methods->Proceed();
  }

 private:
  const Gate& gate_;
  grpc::ServerContextBase& context_;
};

class BuiltInGuards : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit BuiltInGuards(const Gate& gate) : gate_(gate) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* rpc) override {
    const std::string_view method = rpc->method() != nullptr ? rpc->method() : "";
    // Our own handlers ask the gate themselves, so that their refusals have a reason and a count.
    if (method.starts_with("/grpc.health.v1.Health/") || method.starts_with("/linalgd.v1.")) {
      return nullptr;
    }
    return new BuiltInGuard(gate_, *rpc->server_context());
  }

 private:
  const Gate& gate_;
};

}  // namespace

Gate::Gate(const Security& security)
    : security_(security),
      callers_(security.auth_token_file),
      operators_(security.admin_token_file) {
  if (has_tls()) certificates_.emplace(security);
}

std::shared_ptr<grpc::ServerCredentials> Gate::MakeCredentials() const {
  return certificates_ ? certificates_->MakeCredentials() : grpc::InsecureServerCredentials();
}

std::unique_ptr<experimental::ServerInterceptorFactoryInterface> Gate::MakeInterceptor() const {
  return std::make_unique<BuiltInGuards>(*this);
}

void Gate::RequireCaller(const grpc::ServerContextBase& context) const {
  if (!security_.tls_client_ca.empty() && !ShowedCertificate(context)) {
    Fail(Reason::kUnauthenticated, "this server needs a client certificate");
  }
  if (!callers_.enabled()) return;
  const std::string_view token = BearerToken(context);
  if (token.empty()) {
    Fail(Reason::kUnauthenticated, "this server needs the header `authorization: Bearer TOKEN`");
  }
  if (!callers_.Contains(token) && !operators_.Contains(token)) {
    Fail(Reason::kUnauthenticated, "the bearer token is not one of this server's");
  }
}

void Gate::RequireOperator(const grpc::ServerContextBase& context) const {
  RequireCaller(context);
  if (!checks_callers() && !operators_.enabled()) return;
  if (!operators_.Contains(BearerToken(context))) {
    Fail(Reason::kNotAnOperator, "this needs a token from the server's --admin-token-file");
  }
}

void Gate::Reload() {
  if (certificates_) certificates_->Reload();
  callers_.Reload();
  operators_.Reload();
}

}  // namespace linalgd
