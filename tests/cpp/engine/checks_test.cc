#include <gmock/gmock.h>

#include <algorithm>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Ne;

constexpr SchedulerOptions kOff{.verify = {Verify::kOff}};
constexpr SchedulerOptions kAll{.verify = {Verify::kAll}};

FakeDevice Cpu() { return {.spec = {.name = "cpu"}}; }

TEST(Checks, TheFlagsChooseWhatIsCovered) {
  const auto jobs_with = [](Coverage coverage, const VerifyOptions& verify) {
    World world({Gpu(0)}, {}, {.verify = verify});
    for (int k = 0; k < 100; ++k) {
      const auto call = world.Submit();
      EXPECT_EQ(world.Await(*call), "OK");
      EXPECT_EQ(call->verified(), verify.mode == Verify::kAll);
      EXPECT_EQ(world.jobs.back().checking.seed, world.jobs.back().id);
    }
    return std::ranges::count(world.jobs, coverage,
                              [](auto& job) { return job.checking.coverage; });
  };
  EXPECT_EQ(jobs_with(Coverage::kAll, {Verify::kAll}), 100);
  EXPECT_EQ(jobs_with(Coverage::kNone, {Verify::kOff}), 100);
  EXPECT_EQ(jobs_with(Coverage::kUntrusted, {Verify::kStandard, 0}), 100);
  EXPECT_EQ(jobs_with(Coverage::kSample, {Verify::kStandard, 1}), 100);
  EXPECT_NEAR(jobs_with(Coverage::kSample, {Verify::kStandard, 0.25}), 25, 2);
}

TEST(Checks, OneCallThatAsksHasAMergedJobCheckedAndEachGetsItsOwnVerdict) {
  World world({Gpu(0)}, {}, kOff);
  const auto plain = world.Submit();
  const auto unstable = world.Submit({.marker = kUnstable});
  const auto asking = world.Submit({.verify = true});
  EXPECT_EQ(world.Await(*asking), "OK");
  ASSERT_EQ(world.jobs.size(), 1);
  EXPECT_TRUE(plain->verified());
  EXPECT_EQ(unstable->Verdict(), "OK");
  EXPECT_FALSE(unstable->verified());
  EXPECT_TRUE(asking->verified());
}

TEST(Checks, ACallIsVerifiedOnlyIfEveryPieceIs) {
  for (const double marker : {0.0, kUnstable}) {
    World world({Gpu(0)}, {}, kAll);
    const auto call = world.Submit({.count = 600, .order = 64, .marker = marker});
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_GT(world.jobs.size(), 1);
    EXPECT_EQ(call->verified(), marker == 0);
  }
}

TEST(Checks, APipelineIsVerifiedOnlyIfEveryStepButAnArrayStepIs) {
  World world({Gpu(0)}, {}, kOff);
  const auto converting = world.Submit({.steps = 3, .verify = true, .converts = true});
  const auto unstable = world.Submit({.marker = kUnstable, .steps = 3, .verify = true});
  EXPECT_EQ(world.Await(*converting), "OK");
  EXPECT_EQ(world.Await(*unstable), "OK");
  EXPECT_TRUE(converting->verified());
  EXPECT_FALSE(unstable->verified());
}

TEST(Checks, APipelineThatStartsAgainIsJudgedAfresh) {
  World world({Gpu(0)}, {}, kAll);
  const auto call = world.Submit({.marker = kUnstable, .steps = 3});
  ASSERT_TRUE(world.Until([&] { return world.jobs.size() == 2; }));
  // The next process computes it without a miss.
  call->input[0] = *reinterpret_cast<double*>(call->operand.data()) = 1;
  world.KillWorker(0);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(world.misses, ElementsAre(Blame::kMethod));
  EXPECT_TRUE(call->verified());
}

TEST(Checks, AJobSaysWhetherAClientMayChangeItsTensors) {
  World world({Gpu(0)});
  for (const bool guest : {true, false}) {
    EXPECT_EQ(world.Await(*world.Submit({.guest = guest})), "OK");
    EXPECT_EQ(world.jobs.back().has_guest, guest);
  }
}

TEST(Checks, ComputingAgainMayTakeUntilTheJobTimeout) {
  World world({Gpu(0)}, {}, kAll);
  const auto call = world.Submit({.marker = kNeedsCpu});
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_THAT(call->devices(), ElementsAre("cuda:0", "cpu"));
  EXPECT_TRUE(world.faults.empty());

  World strict({Gpu(0)}, {}, {.job_timeout = kRecomputeTime / 2, .verify = {Verify::kAll}});
  strict.Submit({.marker = kNeedsCpu});
  strict.Pass(kRecomputeTime * 3 / 4);
  EXPECT_THAT(strict.faults, ElementsAre(Fault::kOverrun));
}

TEST(Checks, AWorkerThatSpeaksOfAnotherJobIsReplaced) {
  World world({Gpu(0)});
  world.Pass(1s);
  world.scheduler.OnMissed(world.supervisor.serving(0), {.job = 1000});
  world.Pass(1s);
  world.scheduler.OnRecomputing(world.supervisor.serving(0), {.job = 1000});
  world.Pass(1s);
  EXPECT_THAT(world.faults, ElementsAre(Fault::kProtocol, Fault::kProtocol));
}

TEST(Checks, ThreeWrongAnswersInTenMinutesQuarantineAnyDevice) {
  for (const FakeDevice& device : {Gpu(0), Cpu()}) {
    World world({device}, {}, kAll);
    world.devices[0].miscomputes = true;
    for (const Duration pause : {6min, 6min, 1min}) {
      EXPECT_EQ(world.Await(*world.Submit()), "OK");
      world.Pass(pause);
    }
    EXPECT_THAT(world.states, Each(Ne(WorkerState::kQuarantined)));

    const auto call = world.Submit();
    ASSERT_TRUE(world.Until([&] { return world.state(0) == WorkerState::kQuarantined; }));
    EXPECT_THAT(world.supervisor.status(0).last_error,
                HasSubstr("3 times in 10 minutes; last, it gave a wrong answer to inv of"));
    world.devices[0].miscomputes = false;
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_THAT(world.rescues, ElementsAre(RescueCause::kQuarantine));
  }
}

TEST(Checks, NeitherAMethodsMissesNorOneOffCorruptionsQuarantineADevice) {
  World world({Gpu(0)}, {}, kAll);
  for (uint64_t seed = 0; seed < 8; ++seed) {
    EXPECT_EQ(world.Await(*world.Submit({.marker = kUnstable})), "OK");
    const auto call = world.Submit({.injection = Injection::kCorrupt, .once = true, .seed = seed});
    EXPECT_EQ(world.Await(*call), "OK");
    EXPECT_EQ(call->attempts(), 1);
    EXPECT_EQ(world.jobs.back().checking.seed, seed);
    EXPECT_FALSE(world.jobs.back().injection_lasts);
  }
  EXPECT_EQ(world.misses.size(), 16);
  EXPECT_THAT(world.states, ElementsAre(WorkerState::kReady));
}

TEST(Checks, ALastingCorruptionQuarantinesOneDeviceAndAnotherAnswers) {
  World world({Gpu(0), Gpu(1)}, {}, kAll);
  world.Pass(1s);
  const auto call = world.Submit({.count = 2000, .order = 64, .injection = Injection::kCorrupt});
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_TRUE(call->verified());
  EXPECT_THAT(call->devices(), ElementsAre("cuda:1"));
  EXPECT_TRUE(world.jobs[0].injection_lasts);
  EXPECT_EQ(std::ranges::count(world.jobs, Injection::kCorrupt, &ipc::Job::injection), 1);
  EXPECT_EQ(world.supervisor.status(0).quarantines, 1);
  EXPECT_EQ(world.supervisor.status(1).quarantines, 0);
  EXPECT_TRUE(world.rescues.empty());
}

TEST(Checks, WithNoOtherDeviceTheCpuAnswersTheCallsOfAQuarantinedWorker) {
  for (const FakeDevice& device : {Gpu(0), Cpu()}) {
    World world({device}, {}, kAll);
    world.Pass(1s);
    const std::array held = {world.Submit({.injection = Injection::kCorrupt}),
                             world.Submit({.steps = 3}), world.Submit({.count = 600, .order = 64})};
    ASSERT_TRUE(world.Until([&] { return world.state(0) == WorkerState::kQuarantined; }));
    EXPECT_EQ(world.Submit()->Verdict(), "NO_DEVICE");
    for (const auto& call : held) {
      EXPECT_EQ(world.Await(*call), "OK");
      EXPECT_TRUE(call->verified());
      EXPECT_THAT(call->devices(), ElementsAre("cpu"));
    }
    EXPECT_THAT(world.faults, ElementsAre(Fault::kSelfTest));
  }
}

TEST(Checks, WithNoCpuEitherTheyGetNoDevice) {
  World world({Gpu(0)}, {}, kAll);
  world.Pass(1s);
  for (FakeDevice& device : world.devices) device.starts = false;
  EXPECT_EQ(world.Await(*world.Submit({.injection = Injection::kCorrupt})), "NO_DEVICE");
}

}  // namespace
}  // namespace linalgd::test
