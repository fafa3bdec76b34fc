// The engine's lock and thread, on real CPU workers: this is where ThreadSanitizer has most to see.
#include "schedule/engine.h"

#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <future>

#include "tests/cpp/engine/world.h"
#include "tests/cpp/programs.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

// The inverse of a 1 x 1 matrix; NaN on an error.
double Invert(Engine& engine, Arena& arena, double value, bool cancel) {
  const PlacedStep step = InverseStep(arena, 1, 1);
  const auto& tensors = step.tensors;
  *reinterpret_cast<double*>(tensors[0].data()) = value;
  const auto promise = std::make_shared<std::promise<bool>>();
  std::future<bool> succeeded = promise->get_future();
  const CallId id = engine.Submit({.steps = {step}, .finish = [promise](const Outcome& outcome) {
                                     promise->set_value(!outcome.error);
                                   }});
  if (cancel) engine.Cancel(id, {Reason::kCancelled, "gone"});
  return succeeded.get() ? *reinterpret_cast<double*>(tensors[kFirstOutput].data()) : NAN;
}

TEST(Engine, ThreadsGetTheirOwnAnswersWhileWorkersAreKilled) {
  const DeviceSpec cpu{.name = "cpu"};
  Observer silence;
  Engine engine({.devices = {cpu, cpu}, .rescue = cpu, .worker_folder = ProgramFolder()}, silence);
  const auto arena = std::make_shared<Arena>(int64_t{1} << 20);

  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int number = 0; number < 6; ++number) {
    callers.emplace_back([&, number](const std::stop_token& stop) {
      for (int round = 1; round < 20 || !stop.stop_requested(); ++round) {
        const double value = (round * 8) + number;
        const double inverse = Invert(engine, *arena, value, round % 7 == 0);
        if (round % 7 != 0) {
          ASSERT_DOUBLE_EQ(inverse, 1 / value);
        }
      }
    });
  }
  const Time deadline = Now() + 120s;
  for (int kills = 0; kills < 10; std::this_thread::sleep_for(20ms)) {
    ASSERT_LT(Now(), deadline);
    const WorkerStatus worker = engine.status().workers.at(kills % 2);
    if (worker.state == WorkerState::kReady && kill(worker.pid, SIGKILL) == 0) ++kills;
  }
}

}  // namespace
}  // namespace linalgd::test
