#pragma once

#include <prometheus/metric_family.h>

#include <span>
#include <string_view>
#include <vector>

#include "server/call/tenant.h"

namespace linalgd {

// Stands for all callers that the operator has not named, so no address becomes a label.
inline constexpr std::string_view kUnnamed = "unnamed";

inline std::string_view LabelOf(const Tenant& tenant) {
  return tenant.name().empty() ? kUnnamed : tenant.name();
}

std::vector<prometheus::MetricFamily> CollectTenants(std::span<const TenantPtr> tenants);

}  // namespace linalgd
