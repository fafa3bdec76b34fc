#include <gmock/gmock.h>

#include <algorithm>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

using testing::Each;
using testing::ElementsAre;

TEST(Recovery, TheStandbyServesAtOnceAndReplaysWaitForTheReaping) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto interrupted = world.Submit();
  const Time loss = world.now;
  world.KillWorker(0);
  EXPECT_EQ(world.state(0), WorkerState::kReady);
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
  EXPECT_LE(world.now - loss, World::kJobTime);

  EXPECT_EQ(world.Await(*interrupted), "OK");
  EXPECT_GE(interrupted->finished - loss, World::kReapTime);
  EXPECT_EQ(interrupted->attempts(), 2);
  world.Pass(1s);
  EXPECT_THAT(world.recoveries, ElementsAre(interrupted->finished - loss));
  EXPECT_NE(world.supervisor.status(0).standby_pid, 0);
}

TEST(Recovery, WithoutAStandbyCallsWaitForANewWorker) {
  World world({Gpu(0)}, {.standby = false});
  world.Pass(1s);
  EXPECT_EQ(world.processes(), 1);
  EXPECT_EQ(world.Await(*world.Submit({.injection = Injection::kAssert, .once = true})), "OK");
  EXPECT_THAT(world.states, ElementsAre(WorkerState::kReady, WorkerState::kFaulted,
                                        WorkerState::kStarting, WorkerState::kReady));
}

TEST(Recovery, ALateWriteNeverLandsInAnotherCallsMemory) {
  World world({Gpu(0), Gpu(1)});
  world.Pass(1s);
  auto cancelled = world.Submit();
  const std::byte* place = cancelled->tensors[kFirstOutput].data();
  world.KillWorker(0);
  world.scheduler.Cancel(cancelled->id, {Reason::kCancelled, "gone"});
  cancelled.reset();

  // This one is answered before the dying worker's last write.
  const auto next = world.Submit();
  EXPECT_EQ(world.Await(*next), "OK");
  world.Pass(1s);
  EXPECT_TRUE(next->IsRight());
  EXPECT_EQ(world.Submit()->tensors[kFirstOutput].data(), place);
}

TEST(Recovery, ACulpritCostsTwoWorkersAndIsAnsweredByTheCpu) {
  for (const double marker : {kFaultsGpus, kHangsGpus}) {
    World world({Gpu(0), Gpu(1)});
    const auto before = world.Submit();
    const auto culprit = world.Submit({.marker = marker});
    const auto after = world.Submit();
    EXPECT_EQ(world.Await(*culprit), "OK");
    EXPECT_THAT(culprit->devices(), ElementsAre("cpu"));
    EXPECT_EQ(culprit->attempts(), 3);
    for (const auto& neighbour : {before, after}) {
      EXPECT_EQ(world.Await(*neighbour), "OK");
      EXPECT_THAT(neighbour->devices(), ElementsAre("cuda:1"));
      EXPECT_EQ(neighbour->attempts(), 2);
    }
    EXPECT_THAT(world.faults, testing::AllOf(testing::SizeIs(2),
                                             Each(marker == kHangsGpus ? Fault::kOverrun
                                                                       : Fault::kIllegalAddress)));
  }
}

TEST(Recovery, ACulpritWithPiecesOnTwoWorkersCostsNoThird) {
  World world({Gpu(0), Gpu(1)});
  world.Pass(1s);
  const auto call = world.Submit({.count = 2000, .order = 64, .injection = Injection::kAssert});
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_EQ(world.faults.size(), 2);
  EXPECT_THAT(world.rescues, ElementsAre(RescueCause::kPrecaution));
}

TEST(Recovery, ACulpritThatTheCpuCannotTakeFails) {
  World world({Gpu(0)});
  EXPECT_EQ(world.Await(*world.Submit({.marker = kFaultsAll})), "CALL_FAULTS_WORKERS");
  EXPECT_EQ(world.faults.size(), 3);

  world.Pass(10min);
  EXPECT_EQ(world.supervisor.serving(1), 0) << "an idle rescue worker ends";
  world.devices.back().starts = false;
  EXPECT_EQ(world.Await(*world.Submit({.marker = kFaultsGpus})), "CALL_FAULTS_WORKERS");
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
}

TEST(Recovery, RepeatedCulpritsCoolDownTheirKindForAWhile) {
  World world({Gpu(0), Gpu(1)});
  for (int k = 0; k < CoolDown::kCulprits; ++k) {
    EXPECT_EQ(world.Await(*world.Submit({.marker = kFaultsGpus})), "OK");
  }
  const size_t faults = world.faults.size();
  const auto device_for = [&](const CallOptions& options) {
    const auto call = world.Submit(options);
    EXPECT_EQ(world.Await(*call), "OK");
    return call->devices().at(0).substr(0, 3);
  };
  EXPECT_EQ(device_for({.count = 5, .marker = kFaultsGpus}), "cpu");
  EXPECT_EQ(world.rescues.back(), RescueCause::kCoolDown);
  EXPECT_EQ(device_for({.order = 3}), "cud");
  EXPECT_EQ(world.faults.size(), faults);
  world.Pass(CoolDown::kLength);
  EXPECT_EQ(device_for({}), "cud");
}

TEST(Recovery, TheRescueWorkerStaysForACallThatWaitsForOperands) {
  World world({Gpu(0), Gpu(1)});
  for (int k = 0; k < CoolDown::kCulprits; ++k) {
    EXPECT_EQ(world.Await(*world.Submit({.marker = kFaultsGpus})), "OK");
  }
  const auto call = world.Submit({.unsupplied = 1});
  world.Pass(6min);
  world.scheduler.Supply(call->id, 0);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(call->devices(), testing::ElementsAre("cpu"));
}

TEST(Recovery, InjectedFaultsStartNoCoolDownAndQuarantineNothing) {
  World world({Gpu(0), Gpu(1)});
  for (int k = 0; k < 16; ++k) {
    EXPECT_EQ(world.Await(*world.Submit({.injection = Injection::kAssert, .once = k >= 4})), "OK");
    world.Pass(1s);
  }
  EXPECT_THAT(world.rescues, Each(RescueCause::kCulprit));
  EXPECT_THAT(world.states, Each(testing::Ne(WorkerState::kQuarantined)));
}

TEST(Recovery, KillsFromOutsideConvictNobodyButHaveABound) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto call = world.Submit();
  while (!call->outcome) {
    const size_t sent = world.jobs.size();
    const ProcessId process = world.last_to_get_a_job;
    (sent % 2 == 0 ? world.supervisor.OnDisconnect(process) : world.Stop(process));
    ASSERT_TRUE(world.Until([&] { return world.jobs.size() > sent || call->outcome; }));
  }
  EXPECT_EQ(call->Verdict(), "WORKERS_LOST");
  EXPECT_EQ(world.jobs.size(), 16);
  EXPECT_TRUE(world.rescues.empty());
  EXPECT_THAT(world.states, Each(testing::Ne(WorkerState::kQuarantined)));
}

TEST(Recovery, APauseOfTheServerCondemnsNoWorker) {
  World world({Gpu(0)});
  world.Pass(1s);
  world.Suspend(30s);
  world.scheduler.Advance();
  world.Pass(1s);
  EXPECT_TRUE(world.faults.empty());
}

// Seeded chaos: kills, stops, culprits and cancellations among calls of every size.
class Chaos : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, Chaos, testing::Range(0, 12));

TEST_P(Chaos, NoCallIsLostOrWrongAndNothingLeaks) {
  std::mt19937 random(GetParam());
  const auto one_in = [&](unsigned n) { return random() % n == 0; };
  const int gpus = 1 + (GetParam() % 3);
  std::vector<FakeDevice> devices;
  while (std::ssize(devices) < gpus) devices.push_back(Gpu(static_cast<int>(devices.size())));
  const bool standby = GetParam() % 2 == 0;
  World world(devices, {.standby = standby});

  std::vector<std::shared_ptr<FakeCall>> calls;
  for (int step = 0; step < 600; ++step) {
    CallOptions options{.count = 1 + static_cast<int64_t>(random() % 9),
                        .order = one_in(2) ? 2 : 3};
    if (one_in(300)) options = {.count = 600, .order = 64};
    if (one_in(60)) options = {.order = 4 + step, .marker = kFaultsGpus};
    calls.push_back(world.Submit(options));
    if (one_in(20)) {
      world.scheduler.Cancel(calls.back()->id, {Reason::kCancelled, "gone"});
      calls.pop_back();
    }
    if (one_in(25)) world.KillWorker(static_cast<int>(random() % gpus));
    if (one_in(150)) world.StopWorker(static_cast<int>(random() % gpus));
    world.Pass(std::chrono::milliseconds(one_in(4) ? random() % 300 : random() % 3));
  }
  for (const auto& call : calls) ASSERT_EQ(world.Await(*call), "OK");
  world.Pass(6min);
  EXPECT_TRUE(std::ranges::all_of(calls, &FakeCall::IsRight));
  EXPECT_THAT(world.states, Each(testing::Ne(WorkerState::kQuarantined)));
  EXPECT_GT(world.faults.size(), 10);
  calls.clear();
  EXPECT_EQ(world.arena->use().used, 0);
  EXPECT_EQ(world.processes(), gpus * (standby ? 2 : 1));
}

}  // namespace
}  // namespace linalgd::test
