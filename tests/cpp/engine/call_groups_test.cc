#include "schedule/call_groups.h"

#include <gmock/gmock.h>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

using testing::ElementsAre;
using Calls = std::vector<std::shared_ptr<FakeCall>>;

// Each part has an order of its own, so that none is merged and no cool-down starts.
Calls SendParts(World& world, int count, double marker, Duration pause) {
  Calls parts;
  for (int k = 0; k < count; ++k) {
    parts.push_back(world.Submit({.order = 2 + k, .marker = marker, .group = "cut"}));
    world.Pass(pause);
  }
  return parts;
}

TEST(CallGroups, ACutCallCostsTwoWorkersWheneverItsPartsCome) {
  for (const std::vector<FakeDevice>& devices : {std::vector{Gpu(0)}, {Gpu(0), Gpu(1)}}) {
    for (const Duration pause : {0ms, 1ms, 7ms, 60ms, 5000ms}) {
      World world(devices);
      world.Pass(1s);
      for (const auto& part : SendParts(world, 26, kFaultsGpus, pause)) {
        EXPECT_EQ(world.Await(*part), "OK");
        EXPECT_THAT(part->devices(), ElementsAre("cpu"));
      }
      EXPECT_EQ(world.faults.size(), 2) << devices.size() << " devices, " << ToSeconds(pause);
    }
  }
}

TEST(CallGroups, APartThatComesWithTheNewsOfALossDoesNotReachTheStandby) {
  World world({Gpu(0)});
  world.Pass(1s);
  world.Submit({.group = "cut"});
  world.supervisor.Condemn(world.supervisor.serving(0), Fault::kAssert, "");
  world.Submit({.group = "cut"});
  EXPECT_EQ(world.jobs.size(), 1);
}

TEST(CallGroups, AfterOneLossThePartsRunAloneAndOneAtATime) {
  World world({Gpu(0), Gpu(1)});
  world.Pass(1s);
  const auto first = world.Submit({.injection = Injection::kAssert, .once = true, .group = "cut"});
  EXPECT_EQ(world.Await(*first), "OK");
  const Calls parts = SendParts(world, 5, 0, 0s);
  EXPECT_EQ(world.Await(*parts.back()), "OK");
  for (size_t k = 1; k < parts.size(); ++k) {
    EXPECT_GE(parts[k]->finished - parts[k - 1]->finished, World::kJobTime);
  }
  EXPECT_TRUE(world.rescues.empty());
}

TEST(CallGroups, ACutCallBesideACulpritStaysOnItsDevice) {
  World world({Gpu(0)});
  world.Pass(1s);
  const auto culprit = world.Submit({.order = 40, .marker = kFaultsGpus, .group = "another"});
  for (const auto& part : SendParts(world, 8, 0, 0s)) {
    EXPECT_EQ(world.Await(*part), "OK");
    EXPECT_THAT(part->devices(), ElementsAre("cuda:0"));
  }
  EXPECT_EQ(world.Await(*culprit), "OK");
  EXPECT_EQ(world.faults.size(), 2);
}

TEST(CallGroups, AllPartsFailOnceOneHasBroughtDownTheCpuToo) {
  World world({Gpu(0)});
  for (const auto& part : SendParts(world, 8, kFaultsAll, 0s)) {
    EXPECT_EQ(world.Await(*part), "CALL_FAULTS_WORKERS");
  }
  EXPECT_EQ(world.Submit({.group = "cut"})->Verdict(), "CALL_FAULTS_WORKERS");
  EXPECT_EQ(world.faults.size(), 3);
  EXPECT_EQ(world.Await(*world.Submit({.group = "another"})), "OK");

  world.Pass(CallGroups::kMemory);
  EXPECT_EQ(world.Await(*world.Submit({.group = "cut"})), "OK");
}

TEST(CallGroups, AllPartsFailIfNoCpuCanBeStarted) {
  World world({Gpu(0)});
  world.devices.back().starts = false;
  for (const auto& part : SendParts(world, 8, kFaultsGpus, 0s)) {
    EXPECT_EQ(world.Await(*part), "CALL_FAULTS_WORKERS");
  }
  EXPECT_EQ(world.restarts(0), 2);
}

TEST(CallGroups, KillsFromOutsideCountAgainstNoGroup) {
  World world({Gpu(0)});
  for (int k = 0; k < 3; ++k) {
    world.Pass(1s);
    const Calls parts = SendParts(world, 2, 0, 0s);
    world.KillWorker(0);
    for (const auto& part : parts) EXPECT_EQ(world.Await(*part), "OK");
  }
  EXPECT_TRUE(world.rescues.empty());
}

TEST(CallGroups, OnlySoManyAreRememberedAndOnlyThoseThatCostAWorker) {
  CallGroups groups;
  const Time now = Time() + 1h;
  const auto pass = [&](const std::string& name, int faults) {
    const GroupPtr group = groups.Join(name, now);
    const int before = std::exchange(group->faults, faults);
    groups.Leave(*group, now);
    return before;
  };
  pass("innocent", 0);
  EXPECT_EQ(groups.size(), 0);
  for (size_t k = 0; k <= CallGroups::kMostRemembered; ++k) pass(Cat(k), 1);
  EXPECT_EQ(groups.size(), CallGroups::kMostRemembered);
  EXPECT_EQ(pass("1", 1), 1);
  EXPECT_EQ(pass("0", 0), 0);

  const GroupPtr present = groups.Join("2", now);
  groups.Join("late", now + CallGroups::kMemory);
  EXPECT_EQ(groups.size(), 2);
  EXPECT_EQ(groups.Join("2", now + CallGroups::kMemory), present);
}

}  // namespace
}  // namespace linalgd::test
