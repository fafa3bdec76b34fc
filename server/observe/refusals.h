#pragma once

#include <array>
#include <string_view>

#include "core/error.h"
#include "server/call/statuses.h"
#include "server/call/tenant.h"
#include "server/observe/log.h"
#include "server/observe/metrics.h"
#include "server/observe/tenant_series.h"

namespace linalgd {

// Counts every refusal, whatever carried it, and logs one a second for each reason. Thread-safe.
class Refusals {
 public:
  explicit Refusals(Metrics& metrics) : metrics_(metrics) {}

  // Does nothing for an error that is no refusal.
  void Record(const Error& error, const Tenant& tenant, std::string_view request_id = "") {
    const Reason reason = error.reason();
    if (!IsRefusal(reason)) return;
    const auto index = static_cast<size_t>(reason);
    metrics_.CountRefusal(reason);
    tenant.counts->refusals.at(index).Increment();
    const std::optional<int64_t> left_out = throttles_.at(index).Pass();
    if (!left_out) return;
    const bool lacks_room =
        CodeOf(reason) == grpc::RESOURCE_EXHAUSTED || CodeOf(reason) == grpc::UNAVAILABLE;
    log::Write(lacks_room ? log::Level::kWarning : log::Level::kInfo, "call refused",
               {{"reason", Lowercase(Name(reason))},
                {"tenant", LabelOf(tenant)},
                {"request_id", request_id},
                {"detail", error.what()},
                {"lines_left_out", *left_out}});
  }

 private:
  Metrics& metrics_;
  std::array<log::Throttle, kReasonNames.size()> throttles_;
};

}  // namespace linalgd
