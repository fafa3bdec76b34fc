// How a batch of mixed sizes is cut into pieces, and reaches a worker.
#include "ops/mixed.h"

#include <gtest/gtest.h>

#include <numeric>

#include "ipc/messages.h"
#include "ops/operation.h"
#include "schedule/cool_down.h"
#include "schedule/pieces.h"
#include "worker/runner.h"

namespace linalgd::test {
namespace {

Plan InverseOfOrders(const std::vector<int32_t>& orders) {
  const int64_t elements =
      std::inner_product(orders.begin(), orders.end(), orders.begin(), int64_t{0});
  return MakeMixedPlan(OperationOf(Op::kInv), {{{DType::kFloat64, {elements}}}},
                       {ItemSizes{orders, orders}}, {});
}

// The items of each piece. Together they must cover each tensor, and each must cross to a worker.
std::vector<int64_t> CutIntoJobs(const Plan& plan, Processor processor) {
  std::vector<int64_t> counts;
  PerTensor<int64_t> ends{};
  for (int64_t begin = 0; begin < plan.count(); begin += counts.back()) {
    counts.push_back(CountPiece(plan, begin, plan.count() - begin, PieceLimit(plan, processor)));
    const PlannedPiece piece = PieceOf(plan, begin, counts.back());
    EXPECT_EQ(piece.offsets, ends);
    for (int tensor = 0; tensor < kTensors; ++tensor)
      ends.at(tensor) += piece.problem.BytesOf(tensor);
    const std::string packet =
        ipc::Encode(ipc::Job{{.problem = piece.problem}, {{}}, {}, piece.mix});
    EXPECT_LE(packet.size(), ipc::kLargestPacket);
    const auto job = std::get<ipc::Job>(ipc::DecodeToWorker(packet).value_or(ipc::Job()));
    EXPECT_TRUE(job.mix && job.mix->count() == counts.back() &&
                job.mix->Flat(job.problem.kind).kind == piece.problem.kind);
  }
  for (int tensor = 0; tensor < kTensors; ++tensor)
    EXPECT_EQ(ends.at(tensor), plan.problem.BytesOf(tensor));
  return counts;
}

TEST(MixedPieces, ALargeItemAmongSmallOnesIsAPieceOfItsOwn) {
  std::vector<int32_t> orders(2001, 2);
  orders[1000] = 2000;
  const Plan plan = InverseOfOrders(orders);
  EXPECT_EQ(CutIntoJobs(plan, Processor::kCpu), (std::vector<int64_t>{1000, 1, 1000}));
  EXPECT_TRUE(HasLongPieces(plan, Processor::kCpu));
}

TEST(MixedPieces, NoneHasMoreItemsOrShapesThanAPacketHolds) {
  std::vector<int32_t> orders(kMostMixedItems, 1);
  EXPECT_EQ(CutIntoJobs(InverseOfOrders(orders), Processor::kGpu),
            std::vector<int64_t>(4, ipc::kMostItems));
  std::iota(orders.begin(), orders.begin() + 600, 0);
  for (const Processor processor : {Processor::kCpu, Processor::kGpu})
    EXPECT_GT(CutIntoJobs(InverseOfOrders(orders), processor).size(), 4);
}

TEST(MixedPieces, ManyTinyShapesAreNoSmallCallOnAGpu) {
  std::vector<int32_t> orders(30);
  EXPECT_TRUE(IsSmall(InverseOfOrders(std::vector<int32_t>(orders.size(), 20)), Processor::kGpu));
  std::iota(orders.begin(), orders.end(), 1);
  EXPECT_FALSE(IsSmall(InverseOfOrders(orders), Processor::kGpu));
}

TEST(MixedCulprits, CoolTheirLongestShapeInBatchesOfEitherKind) {
  const Time now{};
  CoolDown cool_down;
  for (int32_t k = 0; k < CoolDown::kCulprits; ++k)
    cool_down.AddCulprit(InverseOfOrders({k, 9}), now);
  EXPECT_TRUE(cool_down.Applies(InverseOfOrders({20, 9, 4}), now));
  EXPECT_FALSE(cool_down.Applies(InverseOfOrders({20, 1, 2}), now));
  const Plan dense = MakePlan(OperationOf(Op::kInv), {{{DType::kFloat64, {5, 9, 9}}}}, {});
  EXPECT_TRUE(cool_down.Applies(dense, now));
}

// Writes each item's order as its `info`, if there are few enough.
class DeviceForFewItems : public Backend, public Lane {
 public:
  BackendInfo info() const override { return {}; }
  std::unique_ptr<Lane> MakeLane() override { return nullptr; }

  Findings Run(const Problem& problem, const Buffers& buffers,
               const Attempt& /*attempt*/) override {
    if (buffers.mix->count() > 2) throw BackendError(Trouble::kOutOfMemory, "full");
    std::copy_n(buffers.tensors[0], problem.BytesOf(0), buffers.tensors[kFirstOutput]);
    auto* info = reinterpret_cast<int32_t*>(buffers.tensors[kInfoTensor]);
    for (int64_t item = 0; item < buffers.mix->count(); ++item)
      info[item] = static_cast<int32_t>(buffers.mix->ShapeOf(item)[0].rows);
    return {};
  }
};

TEST(MixedPieces, AWorkerThatIsShortOfMemoryHalvesOne) {
  const std::vector<int32_t> orders = {3, 1, 0, 4, 1, 5, 2};
  const Plan plan = InverseOfOrders(orders);
  std::vector<double> input(plan.tensors[0].elements());
  std::iota(input.begin(), input.end(), 1);
  std::vector<double> output(input.size());
  std::vector<int32_t> info(orders.size());
  Buffers buffers{.mix = plan.mix.get()};
  buffers.tensors[0] = reinterpret_cast<std::byte*>(input.data());
  buffers.tensors[kFirstOutput] = reinterpret_cast<std::byte*>(output.data());
  buffers.tensors[kInfoTensor] = reinterpret_cast<std::byte*>(info.data());
  DeviceForFewItems device;
  DeviceTurns turns;
  DeviceCache cache{device, 0};
  Runner(device, device, nullptr, turns, cache).Run(plan.problem, buffers);
  EXPECT_EQ(output, input);
  EXPECT_EQ(info, orders);
}

}  // namespace
}  // namespace linalgd::test
