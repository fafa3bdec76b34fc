#include "server/observe/tenant_series.h"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <map>

#include "server/call/statuses.h"

namespace linalgd {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

// The gauges of callers that have no name add up.
std::vector<MetricFamily> CollectUse(std::span<const TenantPtr> tenants) {
  prometheus::Registry registry;
  const auto gauges = [&](const char* name, const char* help) {
    return &prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  auto* calls = gauges("linalgd_tenant_calls_in_flight", "Calls admitted and not answered.");
  auto* memory = gauges("linalgd_tenant_memory_bytes", "Its part of --host-memory.");
  auto* device = gauges("linalgd_tenant_device_memory_bytes", "Its tensors and buffers on GPUs.");
  auto* weight = gauges("linalgd_tenant_weight", "Its claim on the devices, beside the others'.");
  auto* limits = gauges("linalgd_tenant_limit", "The limits that the tenants' file sets.");
  for (const TenantPtr& tenant : tenants) {
    const prometheus::Labels own = {{"tenant", std::string(LabelOf(*tenant))}};
    const auto with = [&](const char* label, const char* value) {
      prometheus::Labels labels = own;
      labels.emplace(label, value);
      return labels;
    };
    const Quota& quota = tenant->memory;
    calls->Add(own).Increment(tenant->calls.used);
    memory->Add(with("kind", "used")).Increment(quota.bytes.used);
    memory->Add(with("kind", "resident")).Increment(quota.resident_bytes.used);
    device->Add(own).Increment(quota.device_bytes.used);
    weight->Add(own).Set(tenant->account.weight);
    const auto add_limit = [&](const char* name, const Budget& budget) {
      if (budget.limit != kNoLimit) limits->Add(with("limit", name)).Set(budget.limit);
    };
    add_limit("max_calls", tenant->calls);
    add_limit("host_memory", quota.bytes);
    add_limit("resident_memory", quota.resident_bytes);
    add_limit("device_memory", quota.device_bytes);
    add_limit("max_handles", quota.handles);
  }
  return registry.Collect();
}

}  // namespace

std::vector<MetricFamily> CollectTenants(std::span<const TenantPtr> tenants) {
  MetricFamily calls{"linalgd_tenant_calls_total", "Calls that have ended.", MetricType::Counter};
  MetricFamily seconds{"linalgd_tenant_device_seconds_total",
                       "A device's busy time, split among the jobs that ran at once.",
                       MetricType::Counter};
  MetricFamily waits{"linalgd_tenant_wait_seconds", "A call's time before a worker took it.",
                     MetricType::Histogram};
  MetricFamily refusals{"linalgd_tenant_refusals_total", "RPCs that were turned away.",
                        MetricType::Counter};
  std::map<std::string_view, const TenantCounts*> by_label;
  for (const TenantPtr& tenant : tenants) by_label.emplace(LabelOf(*tenant), tenant->counts.get());
  for (const auto& [label, counts] : by_label) {
    const auto add = [&](MetricFamily& family, const auto& series) -> auto& {
      return family.metric.emplace_back(series.Collect()).label = {{"tenant", std::string(label)}};
    };
    add(calls, counts->calls);
    add(seconds, counts->device_seconds);
    add(waits, counts->waits);
    for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
      if (!IsRefusal(static_cast<Reason>(reason))) continue;
      add(refusals, counts->refusals.at(reason))
          .push_back({"reason", Lowercase(kReasonNames.at(reason))});
    }
  }
  std::vector<MetricFamily> families = CollectUse(tenants);
  families.insert(families.end(), {calls, seconds, waits, refusals});
  return families;
}

}  // namespace linalgd
