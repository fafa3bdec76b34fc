// The tenants of --tenants-file, and one for each address from which other callers come.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/auth/tenant_file.h"
#include "server/call/tenant.h"
#include "server/config.h"

namespace linalgd {

// Thread-safe, but only one thread may call Reload().
class Tenants {
 public:
  // Throws std::runtime_error for a file that is of no use.
  explicit Tenants(const Security& security);

  // These return null for one that the file does not have.
  TenantPtr WithToken(std::string_view token) const;
  TenantPtr WithCertificate(std::string_view subject) const;
  TenantPtr WithKey(std::string_view key);

  TenantPtr AtAddress(std::string_view address);
  // For counting the refusals of callers that are not let in.
  const TenantPtr& stranger() const { return stranger_; }

  // A file that is of no use leaves the last good one in place, with a warning. It also forgets
  // those who have nothing left in the server.
  void Reload();

  bool has_file() const { return !path_.empty(); }
  // Nothing without a file.
  std::optional<bool> file_is_good() const;
  std::vector<TenantPtr> All() const;

 private:
  using ByText = std::map<std::string, TenantPtr, std::less<>>;

  void Load();
  void Apply(const std::vector<TenantEntry>& entries);
  TenantPtr Find(const ByText& tenants, std::string_view text) const;

  const std::string path_;
  const bool has_client_ca_;
  const TenantPtr stranger_;
  std::optional<std::string> text_;  // As it was last read, good or bad.
  std::string complaint_;            // The last, so that it is not repeated every second.
  std::atomic<bool> good_ = true;

  mutable std::mutex mutex_;  // Guards all below.
  // By key. One that leaves the file stays while it holds anything, and has that if it comes back.
  ByText known_;
  ByText by_name_;
  ByText by_token_;  // By its digest, so the time of a search says nothing of any token.
  ByText by_certificate_;
};

}  // namespace linalgd
