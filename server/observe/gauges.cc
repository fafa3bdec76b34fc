#include "server/observe/gauges.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

namespace linalgd {

prometheus::Labels DeviceLabels(const DeviceSpec& device, const std::string& worker,
                                const std::string& name, std::string_view value) {
  prometheus::Labels labels = {{"device", device.name}, {"worker", worker}, {"uuid", device.uuid}};
  if (!name.empty()) labels.emplace(name, value);
  return labels;
}

std::vector<prometheus::MetricFamily> CollectGauges(const Snapshot& snapshot) {
  prometheus::Registry registry;
  const auto gauge = [&](const char* name, const char* help) {
    auto* family = &prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    return [family](const prometheus::Labels& labels, auto value) {
      family->Add(labels).Set(static_cast<double>(value));
    };
  };
  gauge("linalgd_build_info", "1, with the version.")({{"version", LINALGD_VERSION}}, 1);
  gauge("linalgd_calls_in_flight", "Calls admitted and not answered.")({},
                                                                       snapshot.calls_in_flight);
  gauge("linalgd_queue_depth", "Calls with work that no worker has yet.")(
      {}, snapshot.engine.queued_calls);
  gauge("linalgd_admission_queue_depth", "Calls that wait for memory.")({}, snapshot.calls_waiting);
  if (const std::optional<bool> ok = snapshot.tenants_file_ok) {
    gauge("linalgd_tenants_file_ok", "0 while --tenants-file is refused.")({}, *ok);
  }
  const auto host = gauge("linalgd_host_memory_bytes", "The arena for tensors.");
  host({{"kind", "budget"}}, snapshot.arena.budget);
  host({{"kind", "mapped"}}, snapshot.arena.mapped);
  host({{"kind", "used"}}, snapshot.arena.used);
  host({{"kind", "shared"}}, snapshot.arena.shared);
  host({{"kind", "resident"}}, snapshot.arena.resident);
  gauge("linalgd_resident_tensors", "Live handles.")({}, snapshot.resident.tensors);
  gauge("linalgd_resident_bytes", "Those of their tensors that lie on the host.")(
      {}, snapshot.resident.bytes);
  gauge("linalgd_resident_budget_bytes", "--resident-memory.")({}, snapshot.arena.resident_budget);
  gauge("linalgd_device_tensors", "Handles whose tensors live on a GPU alone.")(
      {}, snapshot.resident.device_tensors);
  gauge("linalgd_device_tensor_bytes", "Those tensors.")({}, snapshot.resident.device_bytes);

  const auto slabs = gauge("linalgd_device_slab_bytes", "The memory that --device-memory bounds.");
  const auto state = gauge("linalgd_worker_state", "1 for the state that a worker is in.");
  const auto standby = gauge("linalgd_standby_ready", "1 while a standby could take over at once.");
  const auto memory = gauge("linalgd_device_memory_bytes", "A GPU's memory, with all its users.");
  const auto info = gauge("linalgd_device_info", "1, with the model and the software's versions.");
  const auto counter = [&](const char* name, const char* help) {
    return &prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  };
  auto* restarts = counter("linalgd_worker_restarts_total", "Serving processes that were lost.");
  auto* quarantines = counter("linalgd_quarantines_total", "Times that a quarantine began.");
  counter("linalgd_device_tensors_moved_total", "Device tensors that moved to the host.")
      ->Add({})
      .Increment(static_cast<double>(snapshot.resident.moved));
  counter("linalgd_device_tensors_lost_total", "Device tensors that went with their GPU.")
      ->Add({})
      .Increment(static_cast<double>(snapshot.resident.lost));
  for (const WorkerStatus& worker : snapshot.engine.workers) {
    const auto labels = [&](const std::string& name = "", std::string_view value = "") {
      return DeviceLabels(worker.device, Cat(worker.slot), name, value);
    };
    for (const std::string_view name : kWorkerStateNames) {
      state(labels("state", name), name == Name(worker.state));
    }
    restarts->Add(labels()).Increment(static_cast<double>(worker.restarts));
    quarantines->Add(labels()).Increment(static_cast<double>(worker.quarantines));
    if (snapshot.standby && !worker.device.exclusive) standby(labels(), worker.standby_pid != 0);
    memory(labels("kind", "total"), worker.total_memory);
    memory(labels("kind", "used"), worker.used_memory);
    const auto gpu = snapshot.gpus.find(worker.device.uuid);
    const DeviceUse use = gpu == snapshot.gpus.end() ? DeviceUse() : gpu->second;
    slabs(labels("kind", "budget"), use.budget);
    slabs(labels("kind", "held"), use.held);
    slabs(labels("kind", "used"), use.used);
    slabs(labels("kind", "shared"), use.shared);
    prometheus::Labels described = labels("model", worker.device.model);
    described.insert({{"driver", worker.driver}, {"libraries", worker.libraries}});
    info(described, 1);
  }
  return registry.Collect();
}

}  // namespace linalgd
