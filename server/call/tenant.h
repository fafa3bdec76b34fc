// Who makes a call: a tenant that the operator has named, or else the address that it came from.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "memory/quota.h"
#include "schedule/turns.h"
#include "server/observe/tenant_counts.h"

namespace linalgd {

// Thread-safe. Its weight and limits may change while it has calls.
struct Tenant {
  // `name` is empty for an address.
  Tenant(std::string unique, std::string name, std::shared_ptr<TenantCounts> counters)
      : key(std::move(unique)),
        counts(std::move(counters)),
        account([this](double seconds) { counts->device_seconds.Increment(seconds); }),
        memory{.name = std::move(name)} {}

  const std::string& name() const { return memory.name; }

  const std::string key;
  const std::shared_ptr<TenantCounts> counts;  // All addresses have the same.
  Account account;
  Quota memory;
  Budget calls;
};

using TenantPtr = std::shared_ptr<Tenant>;

// These keep the whole tenant alive.
inline AccountPtr AccountOf(const TenantPtr& tenant) { return {tenant, &tenant->account}; }
inline QuotaPtr QuotaOf(const TenantPtr& tenant) { return {tenant, &tenant->memory}; }

}  // namespace linalgd
