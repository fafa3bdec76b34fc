// The series that mirror the server's state, and so cannot drift from it.
#pragma once

#include <prometheus/labels.h>
#include <prometheus/metric_family.h>

#include <string>
#include <vector>

#include "server/observe/metrics.h"

namespace linalgd {

// `device`, `worker` and `uuid`, and one more label if it has a name.
prometheus::Labels DeviceLabels(const DeviceSpec& device, const std::string& worker,
                                const std::string& name = "", std::string_view value = "");

std::vector<prometheus::MetricFamily> CollectGauges(const Snapshot& snapshot);

}  // namespace linalgd
