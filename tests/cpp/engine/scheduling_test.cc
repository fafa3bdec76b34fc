#include <gmock/gmock.h>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

// Of order 64, this many matrices make several pieces.
constexpr CallOptions kBulk{.count = 2000, .order = 64};

TEST(Scheduling, CallsWaitForAStartingWorker) {
  World world({Gpu(0)});
  const auto call = world.Submit();
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_EQ(call->attempts(), 1);
  EXPECT_THAT(call->devices(), ElementsAre("cuda:0"));
}

TEST(Scheduling, AFreeLaneTakesACallAtOnceAndQueuedCallsOfOneKindMerge) {
  World world({Gpu(0)});
  world.Pass(1s);
  std::vector<std::shared_ptr<FakeCall>> calls;
  for (int k = 0; k < World::kLanes - 1; ++k) {
    calls.push_back(world.Submit());
    EXPECT_EQ(world.jobs.size(), k + 1);
  }
  for (int k = 0; k < 20; ++k)
    calls.push_back(world.Submit({.count = 1 + k, .order = 2 + (k % 2)}));
  for (const auto& call : calls) EXPECT_EQ(world.Await(*call), "OK");
  ASSERT_EQ(world.jobs.size(), World::kLanes + 1);
  EXPECT_EQ(world.jobs.back().pieces.size(), 10);
}

TEST(Scheduling, AShortJobWithinALongOneTakesNothingFromTheBusyTime) {
  World world({Gpu(0)});
  world.Pass(1s);
  const Time start = world.now;
  const auto slow = world.Submit({.marker = kTakesAMinute, .flops = 1e13});
  world.Pass(20s);
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
  EXPECT_EQ(world.Await(*slow), "OK");
  EXPECT_EQ(world.busy_time, slow->finished - start);
}

TEST(Scheduling, TenantsPayForJustTheBusyTimeThoughTheSchedulerIsSlow) {
  World world({Gpu(0)});
  world.Pass(1s);
  world.per_reading = 1ms;
  double charged = 0;
  const auto account = std::make_shared<Account>([&](double seconds) { charged += seconds; });
  for (int call = 0; call < 3; ++call)
    EXPECT_EQ(world.Await(*world.Submit({.account = &account})), "OK");
  EXPECT_GT(charged, 0);
  EXPECT_NEAR(charged, ToSeconds(world.busy_time), 1e-9);
}

TEST(Scheduling, ALargeCallSpreadsOverDevices) {
  World world({Gpu(0), Gpu(1)});
  world.Pass(1s);
  const auto call = world.Submit(kBulk);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(call->devices(), UnorderedElementsAre("cuda:0", "cuda:1"));
}

TEST(Scheduling, ASmallCallIsNotStuckBehindALargeOne) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto large = world.Submit(kBulk);
  const auto small = world.Submit();
  EXPECT_EQ(world.Await(*small), "OK");
  EXPECT_EQ(small->outcome.value_or(Outcome{.queued = 1s}).queued, 0s);
  EXPECT_EQ(large->Verdict(), "PENDING");
}

TEST(Scheduling, CancelledAndExpiredWorkIsDropped) {
  World world({Gpu(0)});
  const auto expired = world.Submit({.timeout = 10ms});
  world.Pass(1s);
  EXPECT_EQ(expired->Verdict(), "DEADLINE_EXCEEDED");
  EXPECT_TRUE(world.jobs.empty());

  const auto call = world.Submit(kBulk);
  const size_t sent = world.jobs.size();
  world.scheduler.Cancel(call->id, {Reason::kCancelled, "gone"});
  world.KillWorker(0);
  world.Pass(1s);
  EXPECT_EQ(call->Verdict(), "CANCELLED");
  EXPECT_EQ(world.jobs.size(), sent);
}

TEST(Scheduling, ACallOutOfMemoryFailsAloneAndRestartsNothing) {
  World world({Gpu(0)});
  const auto before = world.Submit();
  const auto large = world.Submit({.marker = kTooLarge});
  const auto after = world.Submit();
  EXPECT_EQ(world.Await(*large), "DEVICE_OUT_OF_MEMORY");
  EXPECT_EQ(world.Await(*before), "OK");
  EXPECT_EQ(world.Await(*after), "OK");
  EXPECT_EQ(world.jobs.front().pieces.size(), 3);
  EXPECT_EQ(world.restarts(0), 0);
}

TEST(Scheduling, ADrainedDeviceFinishesItsWorkAndEndsItsProcesses) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto running = world.Submit();
  EXPECT_FALSE(world.supervisor.Drain("cuda:7"));
  EXPECT_TRUE(world.supervisor.Drain("GPU-0"));
  EXPECT_EQ(world.Submit()->Verdict(), "NO_DEVICE");
  EXPECT_EQ(world.Await(*running), "OK");
  world.Pass(1s);
  EXPECT_EQ(world.processes(), 0);
  EXPECT_TRUE(world.faults.empty());

  EXPECT_TRUE(world.supervisor.Resume("cuda:0"));
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
  EXPECT_EQ(world.restarts(0), 0);
}

TEST(Scheduling, ReportsMatricesThatNeededTheFallbackPath) {
  World world({Gpu(0)});
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
  EXPECT_EQ(world.fallbacks, 0);
  EXPECT_EQ(world.Await(*world.Submit({.marker = kFallsBack})), "OK");
  EXPECT_EQ(world.fallbacks, 1);
}

}  // namespace
}  // namespace linalgd::test
