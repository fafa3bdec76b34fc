// What one caller's work may do to another's.
#include <gmock/gmock.h>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

// A GPU is expected to take 20 s over so many.
constexpr double kLongFlops = 1e13;
constexpr CallOptions kLongCall{.marker = kTakesAMinute, .flops = kLongFlops};
constexpr CallOptions kOnlySeemsLong{.flops = kLongFlops};
constexpr CallOptions kShortCall{.order = 5, .flops = 1e10};

std::shared_ptr<FakeCall> Abandon(World& world, const CallOptions& options = kLongCall) {
  auto call = world.Submit(options);
  world.scheduler.Cancel(call->id, {Reason::kDeadlineExceeded, "gone"});
  return call;
}

// How long a new call takes.
Duration TimeOf(World& world, const CallOptions& options) {
  const Time start = world.now;
  const auto call = world.Submit(options);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_EQ(call->attempts(), 1);
  return call->finished - start;
}

// Keeps `threads` calls of a tenant in the scheduler, and counts those that have ended.
struct Saturator {
  void Refill(World& world) {
    done += std::erase_if(calls, [](const auto& call) { return call->outcome.has_value(); });
    while (std::ssize(calls) < threads)
      calls.push_back(world.Submit({.order = order, .flops = 1e10, .account = &account}));
  }

  int threads = 0;
  int64_t order = 0;
  double seconds = 0;
  size_t done = 0;
  AccountPtr account = std::make_shared<Account>([this](double more) { seconds += more; });
  std::vector<std::shared_ptr<FakeCall>> calls;
};

TEST(Crowd, TenantsShareADeviceByWeightHoweverManyCallsEachHas) {
  for (const auto& [heavy_threads, light_threads, same_kind] :
       {std::tuple(4, 30, true), std::tuple(30, 4, true), std::tuple(4, 30, false)}) {
    World world({Gpu(0)});
    world.Pass(1s);
    Saturator heavy{heavy_threads, 2};
    Saturator light{light_threads, same_kind ? 2 : 3};
    heavy.account->weight = 3;
    for (int step = 0; step < 600; ++step) {
      light.Refill(world);
      heavy.Refill(world);
      world.Pass(1ms);
    }
    EXPECT_NEAR(heavy.seconds / light.seconds, 3, 0.2);
    if (same_kind) {
      EXPECT_NEAR(static_cast<double>(heavy.done) / light.done, 3, 0.2);
    }
    EXPECT_NEAR(heavy.seconds + light.seconds, 0.6, 0.01);
  }
}

TEST(Crowd, TimeThatATenantHadAloneIsNotHeldAgainstIt) {
  World world({Gpu(0)});
  world.Pass(1s);
  Saturator early{8, 2};
  Saturator late{8, 3};
  for (int step = 0; step < 800; ++step) {
    early.Refill(world);
    if (step == 600) early.seconds = 0;
    if (step >= 600) late.Refill(world);
    world.Pass(1ms);
  }
  EXPECT_NEAR(early.seconds / late.seconds, 1, 0.2);
}

TEST(Crowd, AThirdTenantsLongJobUpsetsNoShare) {
  World world({Gpu(0)});
  world.Pass(1s);
  Saturator heavy{8, 2};
  Saturator light{8, 2};
  heavy.account->weight = 3;
  world.Submit(kLongCall);
  for (int step = 0; step < 1600; ++step) {
    if (step == 1200) heavy.seconds = light.seconds = 0;
    light.Refill(world);
    heavy.Refill(world);
    world.Pass(World::kJobTime);
  }
  EXPECT_NEAR(heavy.seconds / light.seconds, 3, 0.2);
}

TEST(Crowd, PiecesOfManyKindsKeepNoLongCallWaiting) {
  World world({Gpu(0)});
  world.Pass(1s);
  std::array<Saturator, 6> kinds;
  for (int k = 0; k < std::ssize(kinds); ++k) {
    kinds.at(k).threads = 1;
    kinds.at(k).order = 3 + k;
    kinds.at(k).account = kinds[0].account;
  }
  std::shared_ptr<FakeCall> other;
  for (int step = 0; step < 40; ++step) {
    if (step < std::ssize(kinds)) kinds.at(step).Refill(world);
    for (int k = 0; k < std::min<int>(step, kinds.size()); ++k) kinds.at(k).Refill(world);
    if (step == 20) other = world.Submit(kOnlySeemsLong);
    world.Pass(1ms);
  }
  EXPECT_EQ(other->Verdict(), "OK");
}

TEST(Crowd, LongCallsLeaveALaneForShortPiecesAndOneForSmallCalls) {
  World world({Gpu(0)});
  world.Pass(1s);
  for (int k = 0; k < World::kLanes; ++k) world.Submit(kLongCall);
  EXPECT_EQ(world.jobs.size(), World::kLanes - 2);
  const auto beside = world.Submit(kShortCall);
  EXPECT_EQ(TimeOf(world, {}), World::kJobTime);
  EXPECT_EQ(beside->Verdict(), "OK");
}

class LongReplay : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(WithAndWithoutAStandby, LongReplay, testing::Bool());

TEST_P(LongReplay, HoldsUpNoOtherCall) {
  World world({Gpu(0)}, {.standby = GetParam()});
  world.Pass(1s);
  const auto large = world.Submit(kLongCall);
  world.KillWorker(0);
  world.Pass(2s);
  EXPECT_EQ(world.jobs.size(), 2);
  EXPECT_EQ(TimeOf(world, {}), World::kJobTime);
  EXPECT_EQ(TimeOf(world, kShortCall), World::kJobTime);
  // Nor does the loss of the serving process meanwhile cost it anything.
  world.KillWorker(0);
  EXPECT_LT(TimeOf(world, {}), 1s);
  EXPECT_EQ(world.Await(*large), "OK");
  EXPECT_EQ(large->attempts(), 2);
  world.Pass(3s);
  EXPECT_EQ(world.processes(), GetParam() ? 2 : 1);
}

TEST_P(LongReplay, AfterAnOverrunCostsNoOtherCallItsAttempt) {
  World world({Gpu(0)}, {.standby = GetParam()});
  world.Pass(1s);
  const auto hanging = world.Submit({.marker = kHangsGpus});
  ASSERT_TRUE(world.Until([&] { return world.jobs.size() == 2; }));
  while (!hanging->outcome) {
    ASSERT_EQ(TimeOf(world, {.order = 3}), World::kJobTime);
    world.Pass(500ms);
  }
  EXPECT_THAT(hanging->devices(), testing::ElementsAre("cpu"));
  EXPECT_THAT(world.faults, testing::ElementsAre(Fault::kOverrun, Fault::kOverrun));
}

TEST(Crowd, ALongReplayTakesTheServingProcessIfNoStandbyStarts) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto large = world.Submit(kLongCall);
  world.devices[0].starts = false;
  world.KillWorker(0);
  EXPECT_EQ(world.Await(*large), "OK");
}

TEST(Crowd, ADrainLetsTheStandbyFinishItsReplay) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto large = world.Submit(kLongCall);
  world.KillWorker(0);
  world.Pass(2s);
  world.supervisor.Drain("cuda:0");
  EXPECT_EQ(world.Await(*large), "OK");
  world.Pass(3s);
  EXPECT_EQ(world.processes(), 0);
}

TEST(Crowd, AbandonedJobsStayWhileTheyBlockNobody) {
  World world({Gpu(0)});
  world.Pass(1s);
  Abandon(world);
  Abandon(world);
  world.Pass(5s);
  EXPECT_EQ(TimeOf(world, kShortCall), World::kJobTime);
  world.Pass(1min);
  EXPECT_EQ(world.replacements, 0);
}

TEST(Crowd, AbandonedJobsThatBlockACallCostTheirWorkerAtMostOnceIn30Seconds) {
  for (const bool standby : {true, false}) {
    World world({Gpu(0)}, {.standby = standby});
    world.Pass(1s);
    Abandon(world);
    Abandon(world);
    EXPECT_LT(TimeOf(world, kOnlySeemsLong), 2s);
    const Time replaced = world.now;
    Abandon(world);
    Abandon(world);
    TimeOf(world, kOnlySeemsLong);
    EXPECT_THAT(world.now - replaced, testing::AllOf(testing::Gt(29s), testing::Lt(31s)));
    EXPECT_EQ(world.replacements, 2);
    EXPECT_TRUE(world.faults.empty());
    EXPECT_EQ(world.restarts(0), 0);
    EXPECT_THAT(world.states, testing::Each(testing::Ne(WorkerState::kFaulted)));
  }
}

TEST(Crowd, SmallCallsDoNotPutOffAReplacementAndLoseNothingToIt) {
  World world({Gpu(0)});
  world.Pass(1s);
  Abandon(world);
  Abandon(world);
  const auto blocked = world.Submit(kOnlySeemsLong);
  std::vector<std::shared_ptr<FakeCall>> calls;
  for (int step = 0; step < 600; ++step) {
    calls.push_back(world.Submit());
    world.Pass(2ms);
  }
  EXPECT_EQ(blocked->Verdict(), "OK");
  for (const auto& call : calls) {
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_EQ(call->attempts(), 1);
  }
}

TEST(Crowd, AWantedJobOutlastsAbandonedOnesThatBlockOrOverrun) {
  for (const double marker : {kTakesAMinute, kHangsGpus}) {
    World world({Gpu(0)}, {}, {.job_timeout = 61s});
    world.Pass(1s);
    Abandon(world, {.marker = marker, .flops = 1e11});
    const auto wanted = world.Submit(kLongCall);
    while (!wanted->outcome) {
      world.Submit({.timeout = 10s, .flops = kLongFlops});
      world.Pass(11s);
    }
    EXPECT_EQ(wanted->Verdict(), "OK");
    EXPECT_EQ(wanted->attempts(), 1);
    EXPECT_EQ(world.faults.size(), marker == kHangsGpus ? 1 : 0);
  }
}

TEST(Crowd, ABacklogOfLongCallsDoesNotShieldAnAbandonedJobThatOverruns) {
  World world({Gpu(0)}, {}, {.job_timeout = 70s});
  world.Pass(1s);
  Abandon(world, {.marker = kHangsGpus, .flops = kLongFlops});
  std::vector<std::shared_ptr<FakeCall>> calls;
  while (calls.size() < 6) calls.push_back(world.Submit(kLongCall));
  world.Pass(125s);
  EXPECT_THAT(world.faults, testing::ElementsAre(Fault::kOverrun));
  for (const auto& call : calls) {
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_EQ(call->attempts(), 1);
  }
}

TEST(Crowd, AbandonedJobsCostTheirWorkerWhenTheirMemoryIsWanted) {
  World world({Gpu(0)});
  world.Pass(1s);
  Abandon(world);
  world.Pass(2s);
  const Account stranger;
  world.scheduler.NoteLackOfMemory(&stranger);
  world.Pass(2s);
  EXPECT_EQ(world.replacements, 0);
  world.scheduler.NoteLackOfMemory(nullptr);
  world.Pass(1s);
  EXPECT_EQ(world.replacements, 1);
}

TEST(Crowd, ATricklingPipelineKeepsNoSmallCallFromAWorkerThatIsToBeReplaced) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto pipeline = world.Submit({.steps = 21, .tiny_steps = true, .unsupplied = 20});
  Abandon(world);
  Abandon(world);
  world.Submit(kOnlySeemsLong);
  for (size_t unsupplied = 20; unsupplied-- > 1;) {
    world.Pass(400ms);
    world.scheduler.Supply(pipeline->id, unsupplied);
    world.Pass(50ms);
    ASSERT_EQ(TimeOf(world, {}), World::kJobTime);
  }
}

TEST(Crowd, APipelineThatHasBegunKeepsItsWorker) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto pipeline = world.Submit({.steps = 3, .tiny_steps = true, .unsupplied = 1});
  Abandon(world);
  Abandon(world);
  const auto blocked = world.Submit(kOnlySeemsLong);
  world.Pass(5s);
  EXPECT_EQ(TimeOf(world, {}), World::kJobTime);
  world.scheduler.Supply(pipeline->id, 0);
  EXPECT_EQ(world.Await(*pipeline), "OK");
  EXPECT_EQ(pipeline->attempts(), 1);
  EXPECT_EQ(world.Await(*blocked), "OK");
  EXPECT_EQ(world.replacements, 1);
}

}  // namespace
}  // namespace linalgd::test
