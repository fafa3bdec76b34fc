#include "server/auth/certificates.h"

#include <grpcpp/security/tls_credentials_options.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <stdexcept>
#include <utility>
#include <vector>

#include "server/auth/read_file.h"
#include "server/observe/log.h"

namespace linalgd {
namespace {

namespace experimental = grpc::experimental;

template <class T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;
using Certificate = Owned<X509, X509_free>;

// Without this, an encrypted key would ask for its password at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) { return 0; }

// It is read once, so what is checked is what gRPC gets.
class PemFile {
 public:
  PemFile(const char* flag, std::string path)
      : flag_(flag), path_(std::move(path)), text_(ReadOperatorsFile(flag, path_)) {
    if (text_.find("-----BEGIN ") == std::string::npos || text_.find('\0') != std::string::npos) {
      Refuse("is not a PEM file");
    }
  }

  const std::string& text() const { return text_; }

  // All of them, since a file that is half written may begin with a whole one.
  std::vector<Certificate> certificates() const {
    const auto input = Open();
    std::vector<Certificate> all;
    ERR_clear_error();
    while (Certificate next{PEM_read_bio_X509_AUX(input.get(), nullptr, NoPassword, nullptr)}) {
      all.push_back(std::move(next));
    }
    if (all.empty()) Refuse("holds no usable certificate");
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
      Refuse("is broken after its certificate number ", all.size());
    }
    return all;
  }

  // Null if it has none.
  Owned<EVP_PKEY, EVP_PKEY_free> key() const {
    return {PEM_read_bio_PrivateKey(Open().get(), nullptr, NoPassword, nullptr), {}};
  }

  void Require(const absl::Status& status) const {
    if (!status.ok()) Refuse("is refused by gRPC: ", status.message());
  }

  template <class... Parts>
  [[noreturn]] void Refuse(const Parts&... cause) const {
    throw std::runtime_error(Cat(flag_, ": ", path_, ' ', cause...));
  }

 private:
  Owned<BIO, BIO_free> Open() const {
    return {BIO_new_mem_buf(text_.data(), static_cast<int>(text_.size())), {}};
  }

  const char* flag_;
  std::string path_;
  std::string text_;
};

// gRPC would take a pair that fails this, and then fail every handshake.
void CheckPair(const PemFile& chain, const PemFile& key) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  const std::vector<Certificate> certificates = chain.certificates();
  bool usable = SSL_CTX_use_certificate(context.get(), certificates[0].get()) == 1;
  for (size_t k = 1; k < certificates.size(); ++k) {
    usable &= SSL_CTX_add1_chain_cert(context.get(), certificates[k].get()) == 1;
  }
  if (!usable) chain.Refuse("holds a certificate that is too weak, or of an unknown kind");
  const auto secret = key.key();
  if (!secret || SSL_CTX_use_PrivateKey(context.get(), secret.get()) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    key.Refuse("is not the unencrypted key of --tls-cert");
  }
}

}  // namespace

Certificates::Certificates(Security security) : security_(std::move(security)) {
  LoadIdentity();
  LoadAuthority();
}

std::shared_ptr<grpc::ServerCredentials> Certificates::MakeCredentials() const {
  auto options = experimental::TlsServerCredentialsOptions::Create(provider_);
  if (!security_.tls_client_ca.empty()) {
    options->set_root_certificate_provider(provider_);
    // Not required in the handshake, since health is open to all.
    options->set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return experimental::TlsServerCredentials(*options);
}

void Certificates::Reload() {
  const auto reload = [this](Item& item, bool (Certificates::*load)(), const std::string& path) {
    try {
      const bool changed = (this->*load)();
      const bool mended = !std::exchange(item.complaint, "").empty();
      if (changed || mended) log::Write(log::Level::kInfo, "certificates loaded", {{"file", path}});
    } catch (const std::runtime_error& error) {
      if (std::exchange(item.complaint, error.what()) == error.what()) return;
      log::Write(log::Level::kWarning, "cannot use a TLS file; keeping the last good one",
                 {{"why", error.what()}});
    }
  };
  reload(identity_, &Certificates::LoadIdentity, security_.tls_cert);
  reload(authority_, &Certificates::LoadAuthority, security_.tls_client_ca);
}

bool Certificates::LoadIdentity() {
  const PemFile chain("--tls-cert", security_.tls_cert);
  const PemFile key("--tls-key", security_.tls_key);
  std::string both = chain.text() + '\0' + key.text();
  if (both == identity_.loaded) return false;
  CheckPair(chain, key);
  const std::vector<experimental::IdentityKeyOrSignerCertPair> pairs = {{key.text(), chain.text()}};
  chain.Require(provider_->UpdateIdentityKeyCertPair(pairs));
  identity_.loaded = std::move(both);
  return true;
}

bool Certificates::LoadAuthority() {
  if (security_.tls_client_ca.empty()) return false;
  const PemFile roots("--tls-client-ca", security_.tls_client_ca);
  if (roots.text() == authority_.loaded) return false;
  roots.certificates();
  roots.Require(provider_->UpdateRoot(roots.text()));
  authority_.loaded = roots.text();
  return true;
}

}  // namespace linalgd
