#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "ipc/messages.h"
#include "ops/operation.h"
#include "ops/plan.h"
#include "worker/runner.h"
#include "worker/self_test.h"

namespace linalgd::test {
namespace {

// Copies the first operand to the first output, if the batch is small enough.
class CrampedDevice : public Backend, public Lane {
 public:
  BackendInfo info() const override { return {}; }
  std::unique_ptr<Lane> MakeLane() override { return nullptr; }
  void ReleaseCache() override { room += cached; }

  Findings Run(const Problem& problem, const Buffers& buffers,
               const Attempt& /*attempt*/) override {
    if (problem.batch.count() > room) throw BackendError(Trouble::kOutOfMemory, "full");
    const int64_t bytes = std::min(problem.BytesOf(0), problem.BytesOf(kFirstOutput));
    std::copy_n(buffers.tensors[0], bytes, buffers.tensors[kFirstOutput]);
    std::fill_n(buffers.tensors[kInfoTensor], problem.BytesOf(kInfoTensor), std::byte{0});
    ++runs;
    return {};
  }

  int64_t room = 1000;
  int64_t cached = 0;
  int runs = 0;
};

struct Stack {
  explicit Stack(int64_t count, double first = 1) : input(count), output(count), info(count, -1) {
    std::iota(input.begin(), input.end(), first);
  }

  PieceBuffers piece() {
    PieceBuffers piece{.count = std::ssize(input)};
    piece.buffers.tensors[0] = reinterpret_cast<std::byte*>(input.data());
    piece.buffers.tensors[kFirstOutput] = reinterpret_cast<std::byte*>(output.data());
    piece.buffers.tensors[kInfoTensor] = reinterpret_cast<std::byte*>(info.data());
    return piece;
  }
  bool IsDone() const { return output == input && std::ranges::count(info, -1) == 0; }

  std::vector<double> input;
  std::vector<double> output;
  std::vector<int32_t> info;
};

Problem ProblemOf(int64_t count) {
  return MakePlan(OperationOf(Op::kInv), {{{DType::kFloat64, {count, 1, 1}}}}, {}).problem;
}

class RunnerTest : public testing::Test {
 protected:
  CrampedDevice device;
  DeviceTurns turns;
  DeviceCache cache{device, 0};
  Runner runner{device, device, nullptr, turns, cache};
};

TEST_F(RunnerTest, HalvesAJobUntilItFits) {
  device.room = 30;
  Stack stack(101);
  runner.Run(ProblemOf(101), stack.piece().buffers);
  EXPECT_TRUE(stack.IsDone());
  EXPECT_EQ(device.runs, 5);
}

TEST_F(RunnerTest, DropsCachedMemoryBeforeItGivesUp) {
  device.room = 0;
  Stack stack(2);
  EXPECT_THROW(runner.Run(ProblemOf(2), stack.piece().buffers), BackendError);
  device.cached = 1;
  runner.Run(ProblemOf(2), stack.piece().buffers);
  EXPECT_TRUE(stack.IsDone());
}

TEST_F(RunnerTest, RunsMergedCallsAsOneBatch) {
  Stack first(3, 10);
  Stack second(5, 20);
  runner.RunMerged(ProblemOf(8), std::vector{first.piece(), second.piece()});
  EXPECT_TRUE(first.IsDone() && second.IsDone());
  EXPECT_EQ(device.runs, 1);
}

TEST(SelfTest, CatchesADeviceThatGivesWrongAnswers) {
  CrampedDevice liar;
  try {
    SelfTest(liar, Thoroughness::kLight);
    FAIL() << "it passed";
  } catch (const BackendError& error) {
    EXPECT_TRUE(error.fatal());
    EXPECT_EQ(error.fault(), Fault::kSelfTest);
  }
}

TEST(Messages, NonsenseFromAWorkerIsRefused) {
  const std::string done = ipc::Encode(ipc::ToServer(ipc::Done{.job = 7}));
  EXPECT_EQ(std::get<ipc::Done>(ipc::DecodeToServer(done).value_or(ipc::Ready())).job, 7);
  for (const std::string& packet :
       {std::string(), done.substr(0, 9), done + "x", "\x09" + done.substr(1),
        ipc::Encode(ipc::ToServer(ipc::Ready{.lanes = 0})),
        ipc::Encode(ipc::ToServer(ipc::Faulted{.fault = Fault::kUnkillable}))}) {
    EXPECT_FALSE(ipc::DecodeToServer(packet).has_value());
  }
}

}  // namespace
}  // namespace linalgd::test
