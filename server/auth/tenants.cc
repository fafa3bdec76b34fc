#include "server/auth/tenants.h"

#include <stdexcept>
#include <utility>

#include "server/auth/read_file.h"
#include "server/digest.h"
#include "server/observe/log.h"

namespace linalgd {
namespace {

// Starts the key of an address, and no name.
constexpr char kAddressMark = '@';

void SetLimits(Tenant& tenant, const TenantEntry& entry) {
  tenant.account.weight = entry.weight;
  tenant.calls.limit = entry.max_calls;
  Quota& quota = tenant.memory;
  quota.bytes.limit = entry.host_memory;
  // A call whose tensors lie in a shared buffer needs room of its own for `info`.
  quota.shared_bytes.limit = entry.host_memory - (entry.host_memory / 8);
  quota.resident_bytes.limit = entry.resident_memory;
  quota.device_bytes.limit = entry.device_memory;
  quota.handles.limit = entry.max_handles;
}

}  // namespace

Tenants::Tenants(const Security& security)
    : path_(security.tenants_file),
      has_client_ca_(!security.tls_client_ca.empty()),
      stranger_(std::make_shared<Tenant>("", "", std::make_shared<TenantCounts>())) {
  if (has_file()) Load();
}

TenantPtr Tenants::Find(const ByText& tenants, std::string_view text) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tenants.find(text);
  return found == tenants.end() ? nullptr : found->second;
}

TenantPtr Tenants::WithToken(std::string_view token) const {
  return has_file() ? Find(by_token_, DigestOf(token)) : nullptr;
}

TenantPtr Tenants::WithCertificate(std::string_view subject) const {
  return Find(by_certificate_, subject);
}

TenantPtr Tenants::WithKey(std::string_view key) {
  return key.starts_with(kAddressMark) ? AtAddress(key.substr(1)) : Find(by_name_, key);
}

TenantPtr Tenants::AtAddress(std::string_view address) {
  const std::string key = std::string(1, kAddressMark).append(address);
  const std::scoped_lock lock(mutex_);
  TenantPtr& tenant = known_[key];
  if (!tenant) tenant = std::make_shared<Tenant>(key, "", stranger_->counts);
  return tenant;
}

void Tenants::Reload() {
  try {
    if (has_file()) Load();
  } catch (const std::runtime_error& error) {
    good_ = false;
    if (std::exchange(complaint_, error.what()) != error.what()) {
      log::Write(log::Level::kWarning, "cannot use the tenants' file; keeping the last good one",
                 {{"why", error.what()}});
    }
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(known_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

void Tenants::Load() {
  // After a failure to read, the file counts as changed.
  const std::optional<std::string> before = std::exchange(text_, std::nullopt);
  text_ = ReadOperatorsFile("--tenants-file", path_);
  if (text_ == before) return;
  const std::vector<TenantEntry> entries = ParseTenants(*text_, path_, has_client_ca_);
  Apply(entries);
  complaint_.clear();
  good_ = true;
  log::Write(log::Level::kInfo, "tenants loaded", {{"file", path_}, {"count", entries.size()}});
}

void Tenants::Apply(const std::vector<TenantEntry>& entries) {
  const std::scoped_lock lock(mutex_);
  for (ByText* tenants : {&by_name_, &by_token_, &by_certificate_}) tenants->clear();
  for (const TenantEntry& entry : entries) {
    TenantPtr& tenant = known_[entry.name];
    if (!tenant) {
      tenant = std::make_shared<Tenant>(entry.name, entry.name, std::make_shared<TenantCounts>());
    }
    SetLimits(*tenant, entry);
    by_name_.emplace(entry.name, tenant);
    for (const std::string& token : entry.tokens) by_token_.emplace(DigestOf(token), tenant);
    for (const std::string& subject : entry.certificates) by_certificate_.emplace(subject, tenant);
  }
}

std::optional<bool> Tenants::file_is_good() const {
  return has_file() ? std::optional(good_.load()) : std::nullopt;
}

std::vector<TenantPtr> Tenants::All() const {
  std::vector<TenantPtr> all = {stranger_};
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, tenant] : known_) all.push_back(tenant);
  return all;
}

}  // namespace linalgd
