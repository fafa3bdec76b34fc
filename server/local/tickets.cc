#include "server/local/tickets.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

namespace linalgd {
namespace {

// A secret signs for this long, and is honoured for as long again.
constexpr Duration kSecretTurn = std::chrono::seconds(30);

std::string Sign(std::string_view secret, std::string_view key) {
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(key.data()), key.size(),
           reinterpret_cast<unsigned char*>(signature.data()), nullptr) == nullptr) {
    return NewSecret() + NewSecret();  // It matches nothing.
  }
  return signature;
}

}  // namespace

std::string Tickets::Issue(std::string_view key) { return Sign(Secrets()[0], key).append(key); }

std::optional<std::string_view> Tickets::Read(std::string_view ticket) {
  if (ticket.size() <= SHA256_DIGEST_LENGTH) return std::nullopt;
  const std::string_view key = ticket.substr(SHA256_DIGEST_LENGTH);
  for (const std::string& secret : Secrets()) {
    if (SameSecret(ticket.substr(0, SHA256_DIGEST_LENGTH), Sign(secret, key))) return key;
  }
  return std::nullopt;
}

std::array<std::string, 2> Tickets::Secrets() {
  const std::scoped_lock lock(mutex_);
  if (const Duration age = Now() - made_; age > kSecretTurn) {
    secrets_ = {NewSecret(), age > 2 * kSecretTurn ? NewSecret() : secrets_[0]};
    made_ = Now();
  }
  return secrets_;
}

}  // namespace linalgd
