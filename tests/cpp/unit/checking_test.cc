// Which jobs are checked, and what follows a miss.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

#include "ops/operation.h"
#include "ops/plan.h"
#include "worker/mender.h"

namespace linalgd::test {
namespace {

Problem ProblemOf(Op op, int64_t count, int64_t n) {
  return MakePlan(OperationOf(op), {{{DType::kFloat64, {count, n, n}}}}, {}).problem;
}

TEST(CheckPolicy, StandardTrustsNoLargeEigensolverAndSamplesTheRestEvenly) {
  CheckPolicy policy({});
  EXPECT_EQ(policy.Next(ProblemOf(Op::kSvdvals, 1, 33).kind, false), Coverage::kAll);
  // Each step of a pipeline of ten gets its share.
  std::array<int, 10> sampled{};
  for (int job = 0; job < 100'000; ++job) {
    const Coverage coverage = policy.Next(ProblemOf(Op::kSvdvals, 1, 32).kind, false);
    EXPECT_TRUE(coverage == Coverage::kSample || coverage == Coverage::kUntrusted);
    sampled.at(job % 10) += coverage == Coverage::kSample ? 1 : 0;
  }
  for (const int count : sampled) EXPECT_NEAR(count, 100, 10);
}

TEST(CheckPolicy, ACallerGetsItsCheckEvenWhenChecksAreOff) {
  CheckPolicy policy({Verify::kOff});
  EXPECT_EQ(policy.Next(ProblemOf(Op::kEigh, 1, 99).kind, false), Coverage::kNone);
  EXPECT_EQ(policy.Next(ProblemOf(Op::kInv, 1, 2).kind, true), Coverage::kAll);
}

// Each run writes the next `answer` for all its matrices, and reports its `findings`.
struct Scripted : Lane {
  struct Turn {
    double answer;
    Findings findings;
  };

  Findings Run(const Problem& problem, const Buffers& buffers, const Attempt& attempt) override {
    const Turn turn = turns.at(0);
    turns.pop_front();
    runs.emplace_back(problem.batch.count(), attempt.fallback);
    std::byte* output = buffers.stays[kFirstOutput] ? buffers.on_device[kFirstOutput]
                                                    : buffers.tensors[kFirstOutput];
    std::fill_n(reinterpret_cast<double*>(output), problem.batch.count(), turn.answer);
    std::fill_n(buffers.tensors[kInfoTensor], problem.BytesOf(kInfoTensor), std::byte{0});
    return turn.findings;
  }
  void Fill(std::byte* device, std::span<const std::byte> host) override {
    std::ranges::copy(host, device);
  }
  void Fetch(std::span<std::byte> host, const std::byte* device) override {
    std::copy_n(device, host.size(), host.begin());
  }

  std::deque<Turn> turns;
  std::vector<std::pair<int64_t, bool>> runs;
};

Findings Misses(Indices missed, bool repeatable = true) {
  return {.checked_all = true, .missed = std::move(missed), .repeatable = repeatable};
}

class MenderTest : public testing::Test {
 protected:
  Report Mend() {
    buffers.tensors[0] = reinterpret_cast<std::byte*>(input.data());
    buffers.tensors[kFirstOutput] = reinterpret_cast<std::byte*>(output.data());
    buffers.tensors[kInfoTensor] = reinterpret_cast<std::byte*>(info.data());
    orders.on_missed = [this](Blame blame, int64_t count) { blamed.emplace_back(blame, count); };
    return Mender(gpu, &cpu).Run(ProblemOf(Op::kInv, 3, 1), buffers, orders);
  }

  using Blamed = std::vector<std::pair<Blame, int64_t>>;
  using Numbers = std::vector<double>;

  Scripted gpu;
  Scripted cpu;
  Numbers input = Numbers(3);
  Numbers output = Numbers(3);
  std::vector<int32_t> info = std::vector<int32_t>(3);
  Buffers buffers;
  Orders orders{{Coverage::kAll}};
  Blamed blamed;
};

TEST_F(MenderTest, OtherBitsFromOurOwnKernelsBlameTheDevice) {
  gpu.turns = {{1, Misses({1})}, {2, Misses({})}, {0, Misses({})}};
  const Report report = Mend();
  EXPECT_EQ(output, (Numbers{1, 2, 1}));
  EXPECT_EQ(blamed, (Blamed{{Blame::kDevice, 1}}));
  EXPECT_TRUE(report.checked_all && report.unverified.empty() && !report.used_cpu);
}

TEST_F(MenderTest, OtherBitsFromALibraryOrFromAClientsBufferBlameTheMethod) {
  gpu.turns = {{1, Misses({1}, false)}, {2, Misses({}, false)}, {0, Misses({})}};
  Mend();
  orders.has_guest = true;
  gpu.turns = {{1, Misses({1})}, {2, Misses({})}, {0, Misses({})}};
  Mend();
  EXPECT_EQ(blamed, Blamed(2, {Blame::kMethod, 1}));
}

TEST_F(MenderTest, AMatrixTakesTheFallbackPathAndThenTheCpuWhichHasTheLastWord) {
  gpu.turns = {{1, Misses({0, 2})}, {1, Misses({0, 2})}, {0, Misses({})}, {3, Misses({1})}};
  cpu.turns = {{4, Misses({0})}};
  const Report report = Mend();
  EXPECT_EQ(output, (Numbers{3, 1, 4}));
  EXPECT_EQ(gpu.runs, (decltype(gpu.runs){{3, false}, {3, false}, {3, false}, {2, true}}));
  EXPECT_EQ(blamed, (Blamed{{Blame::kMethod, 2}}));
  EXPECT_EQ(report.unverified, Indices{2});
  EXPECT_TRUE(report.used_cpu);
}

TEST_F(MenderTest, AnAnswerThatCouldNotBeCheckedAgainIsUnverified) {
  gpu.turns = {{1, Misses({1})}, {1, Misses({1})}, {0, Misses({})}, {3, {}}};
  cpu.turns = {{4, {}}};
  EXPECT_EQ(Mend().unverified, Indices{1});
}

TEST_F(MenderTest, AnUnsolvedMatrixGoesToTheCpuAndBackToAnOutputThatStays) {
  Numbers on_device(3);
  buffers.on_device[kFirstOutput] = reinterpret_cast<std::byte*>(on_device.data());
  buffers.stays[kFirstOutput] = true;
  gpu.turns = {{1, {.unsolved = {1}}}};
  cpu.turns = {{4, {}}};
  Mend();
  EXPECT_EQ(on_device, (Numbers{1, 4, 1}));
  EXPECT_EQ(blamed, Blamed());
}

TEST_F(MenderTest, ADeviceThatFailsItsTestsIsBlamedAndGivenUp) {
  gpu.turns = {{1, Misses({1})}, {1, Misses({1})}, {0, Misses({0})}, {0, {}}};
  try {
    Mend();
    FAIL() << "it went on";
  } catch (const BackendError& error) {
    EXPECT_EQ(error.fault(), Fault::kSelfTest);
  }
  EXPECT_EQ(blamed, (Blamed{{Blame::kDevice, 1}}));
}

}  // namespace
}  // namespace linalgd::test
