#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>

#include <array>

#include "core/error.h"

namespace linalgd {

inline const prometheus::Histogram::BucketBoundaries& SecondsBuckets() {
  static const prometheus::Histogram::BucketBoundaries kBuckets = {
      1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1,
      0.25, 0.5,    1,    2.5,  5,      10,   30,   120,   600};
  return kBuckets;
}

// A tenant's counters. They are in no registry, so that they leave /metrics with their tenant.
struct TenantCounts {
  prometheus::Counter calls;
  prometheus::Counter device_seconds;
  prometheus::Histogram waits{SecondsBuckets()};
  std::array<prometheus::Counter, kReasonNames.size()> refusals;
};

}  // namespace linalgd
