#include <gtest/gtest.h>

#include <algorithm>

#include "ops/operation.h"
#include "ops/plan.h"
#include "worker/runner.h"

namespace linalgd::test {
namespace {

constexpr int64_t kCount = 10;
constexpr int64_t kBytes = kCount * sizeof(double);

// Adds 1 to each number, and counts those that cross its bus.
class FarDevice : public Backend, public Lane {
 public:
  BackendInfo info() const override { return {}; }
  std::unique_ptr<Lane> MakeLane() override { return nullptr; }
  std::shared_ptr<std::byte> Allocate(int64_t bytes) override {
    if (full) return nullptr;
    const auto block = std::make_shared<std::vector<double>>(bytes / sizeof(double), -1e9);
    return {block, reinterpret_cast<std::byte*>(block->data())};
  }
  void Fill(std::byte* device, std::span<const std::byte> host) override {
    std::ranges::copy(host, device);
    moved_in += host.size() / sizeof(double);
  }
  Findings Run(const Problem& problem, const Buffers& buffers,
               const Attempt& /*attempt*/) override {
    if (cramped && buffers.on_device[0] != nullptr)
      throw BackendError(Trouble::kOutOfMemory, "full");
    const auto numbers = [](std::byte* bytes) { return reinterpret_cast<double*>(bytes); };
    const double* input = numbers(buffers.on_device[0]);
    for (int64_t k = 0; k < problem.batch.count(); ++k) {
      moved_in += input == nullptr ? 1 : 0;
      const double result = (input != nullptr ? input : numbers(buffers.tensors[0]))[k] + 1;
      if (double* copy = numbers(buffers.on_device[kFirstOutput])) copy[k] = result;
      if (buffers.stays[kFirstOutput]) continue;
      numbers(buffers.tensors[kFirstOutput])[k] = result;
      ++moved_out;
    }
    return {};
  }

  bool full = false;
  bool cramped = false;  // A copy of the operand leaves no room to work.
  size_t moved_in = 0;
  size_t moved_out = 0;
};

struct Array {
  ipc::MirrorId mirror = 0;
  bool stays = false;
  std::vector<double> host = std::vector<double>(kCount);
};

class DeviceCacheTest : public testing::Test {
 protected:
  void Add1(Array& from, Array& to, int64_t begin = 0, int64_t end = kCount) {
    Buffers buffers;
    PerTensor<ipc::Mirrored> mirrors;
    for (const auto& [tensor, array] : {std::pair{0, &from}, std::pair{kFirstOutput, &to}}) {
      buffers.tensors.at(tensor) = reinterpret_cast<std::byte*>(&array->host[begin]);
      mirrors.at(tensor) = {array->mirror, kBytes, begin * 8, array->stays};
    }
    runner.RunMirrored(
        MakePlan(OperationOf(Op::kInv), {{{DType::kFloat64, {end - begin, 1, 1}}}}, {}).problem,
        buffers, mirrors);
  }
  bool ResultIs(double value) const { return std::ranges::count(result.host, value) == kCount; }

  FarDevice device;
  DeviceTurns turns;
  DeviceCache cache{device, 2 * kBytes};
  Runner runner{device, device, nullptr, turns, cache};
  Array plain;
  Array result;
};

TEST_F(DeviceCacheTest, EachByteOfAResidentTensorCrossesOnce) {
  Array resident{1};
  Add1(resident, result, 2, 4);
  Add1(resident, result, 6, 7);
  Add1(resident, result);
  Add1(resident, result, 3, 9);
  EXPECT_TRUE(ResultIs(1));
  EXPECT_EQ(device.moved_in, kCount);
  cache.Drop(1);
  Add1(resident, result);
  EXPECT_EQ(device.moved_in, 2 * kCount);
}

TEST_F(DeviceCacheTest, WhatPassesBetweenStepsNeverCrosses) {
  Array between{1, true};
  Add1(plain, between);
  cache.Shed();
  Add1(between, result);
  EXPECT_TRUE(ResultIs(2));
  EXPECT_EQ(device.moved_in, kCount);
  EXPECT_EQ(device.moved_out, kCount);
}

TEST_F(DeviceCacheTest, AKeptOutputIsOnBothSides) {
  Array kept{1};
  Add1(plain, kept);
  Add1(kept, result);
  EXPECT_TRUE(ResultIs(2));
  EXPECT_EQ(device.moved_in, kCount);
  EXPECT_EQ(kept.host, std::vector<double>(kCount, 1));
}

TEST_F(DeviceCacheTest, PiecesThatFoundNoRoomPassThroughTheHost) {
  Array between{1, true};
  device.full = true;
  Add1(plain, between, 0, 4);
  device.full = false;
  Add1(plain, between, 4, kCount);
  Add1(between, result);
  EXPECT_TRUE(ResultIs(2));
  EXPECT_EQ(device.moved_out, kCount + 4);
}

TEST_F(DeviceCacheTest, ACopyThatLeavesNoRoomIsGivenUp) {
  Array resident{1};
  device.cramped = true;
  Add1(resident, result);
  EXPECT_TRUE(ResultIs(1));
}

TEST_F(DeviceCacheTest, DropsTheLeastRecentlyUsedButNoOnlyCopy) {
  Array between{1, true};
  Array old{2};
  Array recent{3};
  Add1(plain, between);
  Add1(old, result);
  Add1(recent, result);
  device.moved_in = 0;
  Add1(recent, result);
  Add1(between, result);
  EXPECT_TRUE(ResultIs(2));
  EXPECT_EQ(device.moved_in, 0);
  Add1(old, result);
  EXPECT_EQ(device.moved_in, kCount);
}

}  // namespace
}  // namespace linalgd::test
