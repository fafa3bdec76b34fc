// A GPU in exclusive-process mode, on which a start fails while another process lives.
#include <gmock/gmock.h>

#include "tests/cpp/engine/world.h"

namespace linalgd::test {
namespace {

FakeDevice ExclusiveGpu() {
  FakeDevice gpu = Gpu(0);
  gpu.spec.exclusive = true;
  return gpu;
}

TEST(Exclusive, NoStandbyIsTriedThereButOtherGpusHaveTheirs) {
  World world({ExclusiveGpu(), Gpu(1)});
  world.Pass(5min);
  EXPECT_THAT(world.faults, testing::IsEmpty());
  EXPECT_EQ(world.state(0), WorkerState::kReady);
  EXPECT_EQ(world.processes(), 3);
  EXPECT_NE(world.supervisor.status(1).standby_pid, 0);
}

TEST(Exclusive, ANewWorkerWaitsForTheEndOfTheOld) {
  World world({ExclusiveGpu()});
  world.Pass(1s);
  EXPECT_EQ(world.Await(*world.Submit({.injection = Injection::kIllegalAddress, .once = true})),
            "OK");
  EXPECT_THAT(world.faults, testing::ElementsAre(Fault::kIllegalAddress));
}

TEST(Exclusive, ALongReplayTakesTheServingProcess) {
  World world({ExclusiveGpu()});
  world.Pass(1s);
  const auto call = world.Submit({.flops = 1e13});
  world.KillWorker(0);
  EXPECT_EQ(world.Await(*call), "OK");
  EXPECT_EQ(world.last_to_get_a_job, world.supervisor.serving(0));
  EXPECT_THAT(world.faults, testing::ElementsAre(Fault::kKilled));
}

}  // namespace
}  // namespace linalgd::test
