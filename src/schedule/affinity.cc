// The part of the scheduler that sends calls to the process whose device has their tensors.
#include <algorithm>
#include <set>

#include "schedule/scheduler.h"

namespace linalgd {
namespace {

// An operand that is less than this share of its step's bytes is not worth waiting for one device.
constexpr int64_t kAnchorShare = 8;

}  // namespace

std::shared_ptr<Mirror> Scheduler::ChooseAnchor(const Call& call) {
  std::shared_ptr<Mirror> anchor;
  std::set<const Mirror*> written;
  for (const auto& [plan, tensors, number] : call.steps) {
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const auto& mirror = tensors.at(tensor).mirror;
      if (!mirror) continue;
      if (tensor >= kFirstOutput) {
        written.insert(mirror.get());
      } else if (mirror->bytes >= plan->problem.bytes() / kAnchorShare &&
                 (!anchor || mirror->bytes > anchor->bytes) && !written.contains(mirror.get())) {
        anchor = mirror;
      }
    }
  }
  return anchor;
}

bool Scheduler::IsUsable(ProcessId process) const {
  for (int slot = 0; process != 0 && slot <= supervisor_.rescue_slot(); ++slot) {
    const std::optional<Usable> worker = supervisor_.usable(slot);
    if (worker && worker->process == process) return true;
  }
  return false;
}

bool Scheduler::MayRunOn(const CallRecord& record, const Usable& worker) const {
  if (record.process != 0) return record.process == worker.process;
  if (!record.call.gpu.empty())
    return supervisor_.device(worker.slot).uuid == record.call.current_gpu();
  return !record.anchor || record.anchor->home == worker.process || !IsUsable(record.anchor->home);
}

std::optional<Time> Scheduler::OldestPipelineOn(ProcessId process) const {
  std::optional<Time> oldest;
  for (const auto& [id, record] : records_) {
    if (record->process == process && (!oldest || record->bound < *oldest)) {
      oldest = record->bound;
    }
  }
  return oldest;
}

void Scheduler::Bind(CallRecord& record, const PlacedStep& step, const Usable& worker) {
  if (record.call.is_bound() && std::exchange(record.process, worker.process) == 0)
    record.bound = clock_();
  // A CPU keeps no copies, so nothing is gained by going back to it.
  if (ProcessorFor(record, worker.slot) != Processor::kGpu) return;
  for (const Placement& place : step.tensors) {
    if (place.mirror && !IsUsable(place.mirror->home)) place.mirror->home = worker.process;
  }
}

// A process may leave service between two pieces, and take a pipeline's tensors with it.
void Scheduler::RestartIfStranded(CallRecord& record) {
  if (record.process == 0 || record.running_jobs > 0 || IsUsable(record.process) ||
      supervisor_.LenderOf(record.process)) {
    return;
  }
  ++record.outcome.attempts;
  Restart(record);
  observer_.Replaying(record.call);
}

void Scheduler::Restart(CallRecord& record) {
  record.process = 0;
  record.BeginStep(0);
  record.outcome.devices.clear();
  // A drained process may come back, and its results need not have the bits of the next one's.
  for (const PlacedStep& step : record.call.steps) {
    for (const Placement& place : std::span(step.tensors).subspan(kFirstOutput)) {
      if (place.mirror) *place.mirror = {place.mirror->bytes, place.mirror->stays};
    }
  }
}

}  // namespace linalgd
