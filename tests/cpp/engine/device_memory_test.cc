// The books of the GPUs' memory, and the moves out of it, with a fake clock and a fake engine.
#include <fcntl.h>
#include <gmock/gmock.h>

#include <chrono>

#include "ops/operation.h"
#include "schedule/mover.h"
#include "schedule/pieces.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kFirstGpu = "GPU-0";
constexpr const char* kSecondGpu = "GPU-1";

class DeviceMemory : public testing::Test {
 protected:
  DeviceMemory() {
    residents.Identify("test");
    mover.Tend(workers);
  }
  ~DeviceMemory() override { FinishMoves(); }

  RegionPtr Reserve(int64_t pages, const char* gpu = kFirstGpu) {
    return slabs->Reserve(gpu, pages * kDevicePage, quota);
  }
  std::string Keep(int64_t pages) {
    std::string handle = residents.NewHandle();
    const Resident tensor{{DType::kUint8, {pages * kDevicePage}}, {Reserve(pages)}};
    EXPECT_TRUE(tensor.place.on_device());
    residents.Commit(residents.Begin("", 1, quota), {{handle, tensor}}, 1h);
    now += 1ms;
    return handle;
  }
  bool Share(const std::string& name, int64_t pages) {
    Descriptor file(open("/dev/null", O_RDONLY | O_CLOEXEC));
    return slabs->Adopt(
        name, std::make_shared<Segment>(kFirstGpu, pages * kDevicePage, std::move(file)), quota);
  }
  void FinishMoves(const Outcome& outcome = {}) {
    for (const Call& call : std::exchange(moves, {})) call.finish(outcome);
  }
  // For `inv` of one matrix.
  bool Relieve(int64_t order) {
    const Plan plan = MakePlan(OperationOf(Op::kInv), {{{DType::kFloat64, {order, order}}}}, {});
    return mover.Relieve(kFirstGpu, plan.problem);
  }
  bool IsOnDevice(const std::string& handle) {
    return residents.Use(handle, *quota).place.on_device();
  }
  DeviceUse use() const { return slabs->use().at(kFirstGpu); }

  static WorkerStatus Worker(int index) {
    return {.device = {Cat("cuda:", index), Processor::kGpu, Cat("GPU-", index)},
            .state = WorkerState::kReady,
            .total_memory = 16 * kDevicePage,
            .has_slabs = true};
  }

  Time now = Time() + 1000h;
  std::vector<WorkerStatus> workers = {Worker(0), Worker(1)};
  std::vector<Call> moves;
  std::vector<std::string> drained;
  QuotaPtr quota = std::make_shared<Quota>();
  std::shared_ptr<Arena> arena = std::make_shared<Arena>(64 * kDevicePage, 5 * kDevicePage);
  std::shared_ptr<DeviceArena> slabs = std::make_shared<DeviceArena>(20, [this] { return now; });
  Residents residents{100, [this] { return now; }};
  Mover mover{std::vector{workers[0].device, workers[1].device},
              0,
              *arena,
              *slabs,
              residents,
              {[this](Call call) { moves.push_back(std::move(call)); },
               [this](const std::string& device) { drained.push_back(device); },
               [](const std::string&) {}}};
};

TEST_F(DeviceMemory, TheBudgetIsThreeQuartersOfTheGpu) {
  const RegionPtr all = Reserve(12);
  EXPECT_NE(all, nullptr);
  EXPECT_EQ(Reserve(1), nullptr);
  EXPECT_NE(Reserve(1, kSecondGpu), nullptr);
}

TEST_F(DeviceMemory, AnIdleSlabIsUsedAgainGivesWayAndGoesInTime) {
  const uint64_t id = Reserve(8)->segment->id();
  for (int call = 0; call < 10'000; ++call) ASSERT_EQ(Reserve(8)->segment->id(), id);
  EXPECT_EQ(use().held, 8 * kDevicePage);
  EXPECT_EQ(use().used + quota->device_bytes.used, 0);
  EXPECT_NE(Reserve(7), nullptr);
  EXPECT_EQ(use().held, 7 * kDevicePage);
  now += 1s;
  mover.Tend(workers);
  EXPECT_EQ(use().held, 0);
}

TEST_F(DeviceMemory, ALostSlabIsNeverUsedAgain) {
  Reserve(1)->segment->Lose();
  EXPECT_FALSE(Reserve(1)->segment->is_lost());
}

TEST_F(DeviceMemory, DescriptorsAndTheTenantsLimitBoundIt) {
  std::vector<RegionPtr> held;
  for (int slab = 0; slab < 20; ++slab)
    held.push_back(Reserve(1, slab < 10 ? kFirstGpu : kSecondGpu));
  EXPECT_EQ(std::ranges::count(held, nullptr), 0);
  EXPECT_EQ(Reserve(1), nullptr);
  held.resize(1);
  quota->device_bytes.limit = 2 * kDevicePage;
  EXPECT_EQ(Reserve(2), nullptr);
  EXPECT_NE(Reserve(1), nullptr);
}

TEST_F(DeviceMemory, ATenantsTensorsStayTogetherWhileThereIsRoom) {
  const RegionPtr own = Reserve(8, kSecondGpu);
  EXPECT_EQ(slabs->Choose(4 * kDevicePage, *quota), kSecondGpu);
  EXPECT_EQ(slabs->Choose(5 * kDevicePage, *quota), kFirstGpu);
  EXPECT_EQ(slabs->Choose(kDevicePage, Quota()), kFirstGpu);
}

TEST_F(DeviceMemory, ABufferLastsWhileACallHasItAndGivesWayWhenIdle) {
  ASSERT_TRUE(Share("first", 8));
  EXPECT_FALSE(Share("second", 8));
  RegionPtr borrowed = slabs->Borrow("first");
  slabs->Disown("first");
  EXPECT_EQ(slabs->Borrow("first"), nullptr);
  EXPECT_EQ(use().shared, 8 * kDevicePage);
  borrowed.reset();
  EXPECT_EQ(use().held + quota->device_bytes.used, 0);

  ASSERT_TRUE(Share("second", 8));
  now += 1s;
  EXPECT_NE(Reserve(8), nullptr);
  EXPECT_FALSE(slabs->Hosts("second"));
}

TEST_F(DeviceMemory, PressureMovesTheLeastRecentlyUsedAndACallKeepsItsOldPlace) {
  const std::vector handles = {Keep(4), Keep(4), Keep(4)};
  residents.Use(handles[0], *quota);
  EXPECT_EQ(Reserve(3), nullptr);
  mover.Tend(workers);
  ASSERT_EQ(moves.size(), 1);
  EXPECT_TRUE(mover.IsMovingFrom(kFirstGpu));
  Resident in_use = residents.Use(handles[1], *quota);
  FinishMoves();
  EXPECT_FALSE(IsOnDevice(handles[1]));
  EXPECT_EQ(residents.use().bytes, 4 * kDevicePage);
  EXPECT_EQ(residents.use().device_bytes, 8 * kDevicePage);
  EXPECT_EQ(in_use.place.region->segment->gpu(), kFirstGpu);
  EXPECT_EQ(Reserve(3), nullptr);
  in_use = {};
  EXPECT_NE(Reserve(3), nullptr);
}

TEST_F(DeviceMemory, AFailedMoveOrAReleaseInMidMoveLeavesNothingOnTheHost) {
  const std::vector handles = {Keep(2), Keep(2)};
  mover.Drain("cuda:0");
  residents.Release(handles[0], *quota);
  moves[0].finish({});
  moves.erase(moves.begin());
  FinishMoves({.error = Error(Reason::kInternal, "failed")});
  mover.Tend(workers);
  EXPECT_THAT(drained, testing::ElementsAre(kFirstGpu));
  EXPECT_TRUE(IsOnDevice(handles[1]));
  EXPECT_EQ(arena->use().used, 0);
}

TEST_F(DeviceMemory, ADrainWaitsForTheCallsThatAreMakingTensors) {
  const std::string too_large = Keep(6);
  RegionPtr in_the_making = Reserve(2);
  mover.Drain("cuda:0");
  EXPECT_EQ(Reserve(1), nullptr);
  mover.Tend(workers);
  EXPECT_TRUE(mover.IsEmptying("cuda:0"));
  const std::string late = residents.NewHandle();
  residents.Commit(residents.Begin("", 1, quota),
                   {{late, {{DType::kUint8, {kDevicePage}}, {std::move(in_the_making)}}}}, 1h);
  mover.Tend(workers);
  FinishMoves();
  EXPECT_TRUE(drained.empty());
  mover.Tend(workers);
  EXPECT_THAT(drained, testing::ElementsAre(kFirstGpu));
  EXPECT_FALSE(IsOnDevice(late));
  EXPECT_EQ(use().held, 6 * kDevicePage);

  mover.Resume("cuda:0");
  mover.Tend(workers);
  EXPECT_TRUE(IsOnDevice(too_large));
  EXPECT_NE(Reserve(1), nullptr);
}

TEST_F(DeviceMemory, AJobWithoutRoomIsToldToRetryOnlyWhileRoomIsComing) {
  EXPECT_FALSE(Relieve(8));
  const std::vector handles = {Keep(4), Keep(6)};
  EXPECT_TRUE(Relieve(8));
  EXPECT_TRUE(Relieve(8));
  FinishMoves();
  EXPECT_EQ(use().held, 6 * kDevicePage);
  EXPECT_TRUE(Relieve(8));
  now += 1s;
  EXPECT_FALSE(Relieve(9));  // The host has no room for the other.
  EXPECT_EQ(Reserve(1), nullptr);
  now += 10s;
  EXPECT_NE(Reserve(1), nullptr);
}

TEST_F(DeviceMemory, AJobThatNeverFitsMovesTensorsOnlyOnce) {
  const std::vector handles = {Keep(1), Keep(1), Keep(1), Keep(1)};
  EXPECT_FALSE(Relieve(2048));  // Its own matrices are more than the GPU has.
  EXPECT_TRUE(moves.empty());
  EXPECT_TRUE(Relieve(8));
  FinishMoves();
  for (const Duration pause : {1s, 1s, 60s}) {
    now += pause;
    EXPECT_FALSE(Relieve(8));
  }
  EXPECT_TRUE(moves.empty());
  EXPECT_EQ(use().held, 2 * kDevicePage);
  EXPECT_TRUE(Relieve(9));
  EXPECT_EQ(moves.size(), 1);
}

TEST_F(DeviceMemory, OnlyAQuarantineLosesTensors) {
  const std::string handle = Keep(1);
  workers[0].state = WorkerState::kFaulted;
  ++workers[1].quarantines;
  mover.Tend(workers);
  EXPECT_TRUE(IsOnDevice(handle));

  ++workers[0].quarantines;
  mover.Tend(workers);
  const auto is_lost =
      testing::Throws<Error>(testing::Property(&Error::reason, Reason::kTensorLost));
  for (int use = 0; use < 2; ++use) EXPECT_THAT([&] { IsOnDevice(handle); }, is_lost);
  EXPECT_EQ(residents.use().lost, 1);
  EXPECT_EQ(use().held + quota->device_bytes.used, 0);
}

TEST_F(DeviceMemory, AStepWhoseTensorsNeverCrossTheBusIsOnePieceAndSharesItsJob) {
  constexpr int64_t kCount = 524288;
  PlacedStep step{std::make_shared<Plan>(
      MakePlan(OperationOf(Op::kInv), {{{DType::kFloat64, {kCount, 8, 8}}}}, {}))};
  EXPECT_LT(PieceLimit(step, Processor::kGpu), kCount / 16);
  step.tensors[0].region = Reserve(1);
  step.tensors[kFirstOutput].mirror = std::make_shared<Mirror>(step.plan->problem.BytesOf(0), true);
  EXPECT_EQ(PieceLimit(step, Processor::kGpu), kCount);
  EXPECT_LT(PieceLimit(step, Processor::kCpu), kCount / 16);
  EXPECT_EQ(CountLaterSteps(std::vector(2, step), Processor::kGpu, false), 1);
}

}  // namespace
}  // namespace linalgd::test
