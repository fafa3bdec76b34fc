#include <gmock/gmock.h>

#include "server/observe/health.h"
#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

bool UntilState(World& world, int slot, WorkerState state) {
  return world.Until([&] { return world.state(slot) == state; });
}

TEST(Quarantine, AWorkerThatCannotStartIsRetriedWithBackOff) {
  World world({Gpu(0)});
  world.devices[0].starts = false;
  EXPECT_EQ(world.Await(*world.Submit()), "NO_DEVICE");
  EXPECT_EQ(world.state(0), WorkerState::kQuarantined);
  EXPECT_EQ(world.supervisor.status(0).last_error, "start_failed: no handle");
  EXPECT_EQ(world.Submit()->Verdict(), "NO_DEVICE");

  for (const Duration wait : {1s, 2s, 4s, 8s, 16s, 32s, 60s, 60s}) {
    EXPECT_EQ(world.supervisor.status(0).next_retry, wait);
    const size_t faults = world.faults.size();
    ASSERT_TRUE(world.Until([&] { return world.faults.size() > faults; }));
    EXPECT_EQ(world.state(0), WorkerState::kQuarantined);
  }
  world.devices[0].starts = true;
  EXPECT_TRUE(UntilState(world, 0, WorkerState::kReady));
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
}

TEST(Quarantine, AFlakyDeviceThatPassesItsSelfTestIsFoundByItsCalls) {
  World world({Gpu(0), Gpu(1)});
  world.devices[0].fails_jobs = Fault::kIllegalAddress;
  world.Pass(1s);
  std::vector<Duration> waits;
  for (int k = 0; k < 1000 && waits.size() < 2; ++k) {
    const auto call = world.Submit();
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_THAT(call->devices(), testing::ElementsAre("cuda:1"));
    if (world.state(0) != WorkerState::kQuarantined) continue;
    EXPECT_EQ(world.faults.size(), 3 * (waits.size() + 1));
    waits.push_back(world.supervisor.status(0).next_retry.value_or(0s));
    EXPECT_TRUE(UntilState(world, 0, WorkerState::kReady));
  }
  EXPECT_THAT(waits, testing::ElementsAre(1s, 2s));
  EXPECT_EQ(world.restarts(1), 0);
  EXPECT_TRUE(world.rescues.empty());
}

TEST(Quarantine, AHardwareErrorTakesOutEveryWorkerOfTheCard) {
  World world({Gpu(0), Gpu(0), Gpu(1)});
  world.Pass(1s);
  world.devices[0].fails_jobs = Fault::kHardware;
  const auto call = world.Submit();
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(call->devices(), testing::ElementsAre("cuda:1"));
  EXPECT_EQ(world.state(0), WorkerState::kQuarantined);
  EXPECT_EQ(world.state(1), WorkerState::kQuarantined);
  EXPECT_THAT(world.faults, testing::ElementsAre(Fault::kHardware));
}

TEST(Quarantine, AnIdleDeviceThatGoesBadIsFound) {
  World world({Gpu(0)});
  world.Pass(1min);
  EXPECT_TRUE(world.faults.empty());
  world.devices[0].passes_probes = false;
  EXPECT_TRUE(UntilState(world, 0, WorkerState::kQuarantined));
}

TEST(Quarantine, AnUnkillableWorkerKeepsItsMemoryAndItsDevice) {
  World world({Gpu(0)});
  world.Pass(1s);
  world.devices[0].killable = false;
  auto call = world.Submit();
  world.StopWorker(0);
  EXPECT_EQ(world.Await(*call), "WORKERS_LOST");
  call.reset();
  world.Pass(5min);
  EXPECT_EQ(world.state(0), WorkerState::kQuarantined);
  EXPECT_GT(world.arena->use().used, 0);

  world.devices[0].killable = true;
  EXPECT_TRUE(UntilState(world, 0, WorkerState::kReady));
  EXPECT_EQ(world.arena->use().used, 0);
}

TEST(Health, LivenessFailsAfterFiveMinutesWithoutADeviceUnlessAllAreDrained) {
  const auto all = [](WorkerState state) { return EngineStatus{.workers = {{.state = state}}}; };
  const Time start = Time() + 1h;
  HealthJudge judge(start);
  EXPECT_EQ(judge.Judge(all(WorkerState::kReady), false, start), (Health{true, true}));
  EXPECT_EQ(judge.Judge(all(WorkerState::kReady), true, start), (Health{false, true}));
  EXPECT_EQ(judge.Judge(all(WorkerState::kQuarantined), false, start + 299s),
            (Health{false, true}));
  EXPECT_EQ(judge.Judge(all(WorkerState::kQuarantined), false, start + 300s),
            (Health{false, false}));
  EXPECT_EQ(judge.Judge(all(WorkerState::kDraining), false, start + 1h), (Health{false, true}));
}

}  // namespace
}  // namespace linalgd::test
