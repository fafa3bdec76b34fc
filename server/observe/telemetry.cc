#include "server/observe/telemetry.h"

#include <algorithm>

#include "ops/operation.h"

namespace linalgd {
namespace {

using log::Level;

// Any of the calls on a worker may be the cause, so a fault's line names each, up to a point.
constexpr size_t kMostCallsInALine = 16;

template <class Describe>
std::string List(std::span<const Call* const> calls, Describe describe) {
  std::vector<std::string> items;
  for (const Call* call : calls.first(std::min(calls.size(), kMostCallsInALine))) {
    items.emplace_back(describe(*call));
  }
  return Join(items, "; ");
}

}  // namespace

void Telemetry::StateChanged(const WorkerStatus& worker) {
  if (worker.state == WorkerState::kQuarantined) {
    log::Write(Level::kError, "device quarantined",
               {{"device", worker.device.name},
                {"worker", worker.slot},
                {"uuid", worker.device.uuid},
                {"detail", worker.last_error}});
  } else {
    log::Write(Level::kInfo, "worker state",
               {{"device", worker.device.name},
                {"worker", worker.slot},
                {"state", Name(worker.state)},
                {"pid", worker.pid},
                {"model", worker.device.model}});
  }
  on_state_change_();
}

void Telemetry::WorkerPrinted(const DeviceSpec& device, std::string_view line) {
  log::Write(Level::kDebug, "worker output", {{"device", device.name}, {"line", line}});
}

void Telemetry::WorkerFaulted(const Loss& loss, std::span<const Call* const> calls) {
  const Fault fault = loss.fault.value_or(Fault::kCrash);
  const bool rescue = loss.slot >= std::ssize(devices_);
  metrics_.CountFault(loss.slot, fault);
  log::Write(Level::kError, "worker fault",
             {{"device", rescue ? "cpu" : devices_[loss.slot].name},
              rescue ? log::Field("worker", "rescue") : log::Field("worker", loss.slot),
              {"uuid", rescue ? "" : devices_[loss.slot].uuid},
              {"pid", loss.pid},
              {"error", Name(fault)},
              {"detail", loss.detail},
              {"calls", calls.size()},
              {"op", List(calls, [](const Call& call) { return call.plan().operation->name; })},
              {"shape", List(calls, [](const Call& call) { return call.plan().Describe(); })},
              {"request_id", List(calls, [](const Call& call) { return call.request_id; })}});
}

void Telemetry::WorkerReplaced(int slot, std::span<const Call* const> abandoned) {
  const bool rescue = slot >= std::ssize(devices_);
  metrics_.CountReplacement(slot);
  log::Write(Level::kWarning, "replacing a worker whose abandoned jobs block a call",
             {{"device", rescue ? "cpu" : devices_[slot].name},
              rescue ? log::Field("worker", "rescue") : log::Field("worker", slot),
              {"op", List(abandoned, [](const Call& call) { return call.plan().operation->name; })},
              {"shape", List(abandoned, [](const Call& call) { return call.plan().Describe(); })},
              {"request_id", List(abandoned, [](const Call& call) { return call.request_id; })}});
}

void Telemetry::FellBack(int slot, int64_t matrices) { metrics_.CountFallbacks(slot, matrices); }

void Telemetry::AnswersMissed(int slot, Blame blame, int64_t matrices, const Plan& plan,
                              std::span<const Call* const> calls) {
  const std::string_view op = plan.operation->name;
  metrics_.CountMisses(slot, op, blame, matrices);
  // A device's misses need no throttle, since a few of them quarantine it.
  const std::optional<int64_t> left_out = blame == Blame::kDevice ? 0 : method_misses_.Pass();
  if (!left_out) return;
  const bool rescue = slot >= std::ssize(devices_);
  log::Write(blame == Blame::kDevice ? Level::kError : Level::kWarning,
             "answers missed their check",
             {{"device", rescue ? "cpu" : devices_[slot].name},
              rescue ? log::Field("worker", "rescue") : log::Field("worker", slot),
              {"uuid", rescue ? "" : devices_[slot].uuid},
              {"cause", kBlameNames.at(static_cast<size_t>(blame))},
              {"matrices", matrices},
              {"op", op},
              {"shape", List(calls,
                             [&](const Call& call) {
                               return (call.is_pipeline() ? plan : call.plan()).Describe();
                             })},
              {"request_id", List(calls, [](const Call& call) { return call.request_id; })},
              {"lines_left_out", *left_out}});
}

void Telemetry::JobEnded(int slot, JobEnd end, size_t calls, Duration busy) {
  metrics_.CountJob(slot, end, calls, busy);
}

void Telemetry::Replaying(const Call& /*call*/) { metrics_.CountReplay(); }

void Telemetry::Rescuing(const Call& call, RescueCause cause) {
  metrics_.CountRescue(cause);
  log::Write(cause == RescueCause::kCoolDown ? Level::kDebug : Level::kWarning,
             "call sent to the CPU",
             {{"cause", kRescueCauseNames.at(static_cast<size_t>(cause))},
              {"op", call.plan().operation->name},
              {"shape", call.plan().Describe()},
              {"request_id", call.request_id}});
}

void Telemetry::Recovered(Duration duration) { metrics_.TimeRecovery(duration); }

}  // namespace linalgd
