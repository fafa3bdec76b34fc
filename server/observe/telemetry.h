#pragma once

#include <functional>
#include <vector>

#include "schedule/observer.h"
#include "server/observe/log.h"
#include "server/observe/metrics.h"

namespace linalgd {

// Turns what the engine reports into log lines and metrics.
class Telemetry : public Observer {
 public:
  // `on_state_change` is called under the engine's lock.
  Telemetry(std::vector<DeviceSpec> devices, Metrics& metrics,
            std::function<void()> on_state_change)
      : devices_(std::move(devices)),
        metrics_(metrics),
        on_state_change_(std::move(on_state_change)) {}

  void StateChanged(const WorkerStatus& worker) override;
  void WorkerPrinted(const DeviceSpec& device, std::string_view line) override;
  void WorkerFaulted(const Loss& loss, std::span<const Call* const> calls) override;
  void WorkerReplaced(int slot, std::span<const Call* const> abandoned) override;
  void JobEnded(int slot, JobEnd end, size_t calls, Duration busy) override;
  void FellBack(int slot, int64_t matrices) override;
  void AnswersMissed(int slot, Blame blame, int64_t matrices, const Plan& plan,
                     std::span<const Call* const> calls) override;
  void Replaying(const Call& call) override;
  void Rescuing(const Call& call, RescueCause cause) override;
  void Recovered(Duration duration) override;

 private:
  std::vector<DeviceSpec> devices_;
  Metrics& metrics_;
  std::function<void()> on_state_change_;
  log::Throttle method_misses_;
};

}  // namespace linalgd
