// What passes between steps lies in the memory of one fake process, so a step that runs anywhere
// else gives a wrong answer.
#include <fcntl.h>
#include <gmock/gmock.h>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

// Several pieces for each step.
constexpr CallOptions kLong{.count = 3000, .order = 32, .steps = 3};

void AwaitReady(World& world) {
  ASSERT_TRUE(world.Until([&] { return world.state(0) == WorkerState::kReady; }));
}

TEST(Pipeline, StaysOnOneOfSeveralDevices) {
  World world({Gpu(0), Gpu(1)});
  const auto first = world.Submit(kLong);
  const auto second = world.Submit({.count = 5, .steps = 7});
  EXPECT_EQ(world.Await(*first), "OK");
  EXPECT_EQ(world.Await(*second), "OK");
  EXPECT_THAT(first->devices(), SizeIs(1));
  EXPECT_GT(world.jobs.size(), 7 + 3);
}

TEST(Pipeline, TinyStepsShareJobsAsFarAsTheyAreSupplied) {
  World world({Gpu(0)});
  AwaitReady(world);
  const auto call =
      world.Submit({.steps = 101, .tiny_steps = true, .unsupplied = 20, .verify = true});
  world.Pass(1s);
  ASSERT_THAT(world.jobs, SizeIs(2));
  EXPECT_THAT(world.jobs[0].later_steps, SizeIs(ipc::kMostLaterSteps));
  EXPECT_THAT(world.jobs[1].later_steps, SizeIs(81 - ipc::kMostLaterSteps - 2));
  world.scheduler.Supply(call->id, 0);
  world.KillWorker(0);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_EQ(call->attempts(), 2);
  EXPECT_TRUE(call->verified());
}

TEST(Pipeline, AJobHasAsMuchWorkAsAPiece) {
  World world({Gpu(0)});
  EXPECT_EQ(world.Await(*world.Submit({.steps = 9, .flops = 7.5e9})), "OK");
  EXPECT_THAT(world.jobs, SizeIs(3));
}

TEST(Pipeline, SmallStepsLeadLargeOnesOnlyOnALaneForThose) {
  for (const int busy_lanes : {0, World::kLanes - 2}) {
    World world({Gpu(0)});
    AwaitReady(world);
    for (int lane = 0; lane < busy_lanes; ++lane) world.Submit({.count = 100, .order = 32});
    const auto call = world.Submit({.steps = 3, .tiny_steps = true, .later_flops = 2e9});
    EXPECT_THAT(world.jobs.back().later_steps, SizeIs(busy_lanes == 0 ? 2 : 0));
    EXPECT_EQ(world.Await(*call), "OK");
  }
}

TEST(Buffers, ACallThatWaitsForOneOnAGpuTakesNoLane) {
  World world({Gpu(0)});
  AwaitReady(world);
  Descriptor file(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const RegionPtr buffer =
      std::make_shared<Region>(std::make_shared<Segment>("GPU-0", 1, std::move(file)));
  const auto reader = world.Submit({.reads = &buffer});
  const auto writer = world.Submit({.order = 3, .writes = &buffer});
  EXPECT_THAT(world.jobs, SizeIs(1));
  const auto other = world.Submit({.order = 4});
  EXPECT_THAT(world.jobs, SizeIs(2));
  for (const auto& call : {reader, writer, other}) EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_GE(writer->finished, reader->finished + World::kJobTime);
}

TEST(Pipeline, AnErrorHasTheStepAtWhichItsJobFailed) {
  World world({Gpu(0)});
  const auto call = world.Submit({.marker = -kTooLarge, .steps = 5, .tiny_steps = true});
  EXPECT_EQ(world.Await(*call), "DEVICE_OUT_OF_MEMORY");
  const Error none(Reason::kInternal, "");
  EXPECT_EQ(call->outcome.value_or(Outcome()).error.value_or(none).step(), 1);
}

TEST(Pipeline, RunsAgainAsAWholeWheneverItsWorkerIsKilled) {
  for (Duration delay = 0ms; delay < 5 * World::kJobTime; delay += 2ms) {
    World world({Gpu(0)});
    AwaitReady(world);
    const auto call = world.Submit({.count = 5, .steps = 5});
    world.Pass(delay);
    world.KillWorker(0);
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_EQ(call->attempts(), 2);
  }
}

TEST(Pipeline, MovesAsAWholeWhenItsDeviceIsDrained) {
  World world({Gpu(0), Gpu(1)});
  AwaitReady(world);
  const auto call = world.Submit({.count = 5, .steps = 5});
  world.Pass(2 * World::kJobTime);
  world.supervisor.Drain("cuda:0");
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(call->devices(), ElementsAre("cuda:1"));
  EXPECT_EQ(call->attempts(), 2);
}

TEST(Pipeline, WhoseSecondStepFaultsGpusEndsOnTheCpu) {
  World world({Gpu(0), Gpu(1)});
  const auto call = world.Submit({.count = 5, .marker = -kFaultsGpus, .steps = 3});
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(call->devices(), ElementsAre("cpu"));
  EXPECT_THAT(world.faults, SizeIs(2));
  EXPECT_THAT(world.rescues, ElementsAre(RescueCause::kCulprit));
}

TEST(Pipeline, StopsBetweenStepsAtItsDeadline) {
  World world({Gpu(0)});
  AwaitReady(world);
  const auto call = world.Submit({.timeout = 3 * World::kJobTime, .steps = 99});
  EXPECT_EQ(world.Await(*call), "DEADLINE_EXCEEDED");
  EXPECT_LE(world.jobs.size(), 4);
}

TEST(Pipeline, RunsAsFarAsItIsSupplied) {
  World world({Gpu(0)});
  AwaitReady(world);
  const auto call = world.Submit({.count = 5, .steps = 5, .unsupplied = 5});
  for (const size_t unsupplied : {5, 3, 1}) {
    world.scheduler.Supply(call->id, unsupplied);
    world.Pass(1s);
    EXPECT_THAT(world.jobs, SizeIs(5 - unsupplied));
    EXPECT_EQ(world.scheduler.queued_calls(), 0);
  }
  world.scheduler.Supply(call->id, 0);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_EQ(call->attempts(), 1);
  // Its three seconds of waiting were the client's.
  const Outcome outcome = call->outcome.value_or(Outcome());
  EXPECT_EQ(outcome.queued, 0s);
  EXPECT_EQ(outcome.computed, 5 * World::kJobTime);
}

TEST(Pipeline, IsRightWheneverItIsSuppliedAndItsWorkerIsKilled) {
  for (Duration kill = 0ms; kill < 4 * World::kJobTime; kill += 3ms) {
    for (const Duration supply : {0ms, 2ms, 110ms, 2000ms}) {
      World world({Gpu(0)});
      AwaitReady(world);
      const auto call = world.Submit({.count = 5, .steps = 5, .unsupplied = 3});
      world.Pass(kill);
      world.KillWorker(0);
      world.Pass(supply);
      world.scheduler.Supply(call->id, 0);
      EXPECT_EQ(world.Await(*call), "OK");
      EXPECT_EQ(call->attempts(), 2);
    }
  }
}

TEST(Pipeline, ThatWaitsForOperandsHoldsUpNobodyAndCanBeCancelled) {
  World world({Gpu(0)});
  const auto waiting =
      world.Submit({.injection = Injection::kCrash, .once = true, .steps = 3, .unsupplied = 1});
  ASSERT_TRUE(world.Until([&] { return world.restarts(0) == 1; }));
  EXPECT_EQ(world.Await(*world.Submit()), "OK");
  world.Pass(1s);
  EXPECT_EQ(waiting->Verdict(), "PENDING");
  EXPECT_THAT(world.recoveries, SizeIs(1));

  world.scheduler.Cancel(waiting->id, {Reason::kCancelled, ""});
  world.scheduler.Supply(waiting->id, 0);
  EXPECT_EQ(waiting->Verdict(), "CANCELLED");
  EXPECT_EQ(world.scheduler.queued_calls(), 0);
}

TEST(Affinity, CallsFollowTheDeviceThatHasTheirOperand) {
  World world({Gpu(0), Gpu(1)});
  AwaitReady(world);
  const CallOptions options{.count = 3000, .order = 32};
  const auto spread = world.Submit(options);
  EXPECT_EQ(world.Await(*spread), "OK");
  EXPECT_THAT(spread->devices(), SizeIs(2));

  const auto mirror = std::make_shared<Mirror>(int64_t{3000} * 32 * 32 * 8);
  const auto run = [&] {
    const auto call = world.Submit(options, mirror);
    EXPECT_EQ(world.Await(*call), "OK");
    return call->devices();
  };
  const std::vector<std::string> home = run();
  ASSERT_THAT(home, SizeIs(1));
  EXPECT_EQ(run(), home);
  EXPECT_EQ(run(), home);

  world.supervisor.Drain(home[0]);
  const std::vector<std::string> next = run();
  EXPECT_THAT(next, SizeIs(1));
  EXPECT_NE(next, home);
}

}  // namespace
}  // namespace linalgd::test
