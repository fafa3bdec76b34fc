// The CUDA backend's own host code, on unusual cards.
#include <gmock/gmock.h>

#include <thread>

#include "backend/backend.h"
#include "backend/cuda/libraries.h"
#include "backend/slabs.h"
#include "base/text.h"
#include "tests/cpp/fake_cuda/machine.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Cards : public testing::Test {
 protected:
  Cards() { Machine() = {}; }
};

// `used` is where the card's memory must come from.
void ExpectMemoryComesAndGoes(const std::set<void*>& used) {
  const std::unique_ptr<Backend> backend = MakeBackend({});
  const std::unique_ptr<Lane> lane = backend->MakeLane();
  lane->Run({}, {.pinned = true}, {.may_lag = true});
  EXPECT_EQ(used.size(), 1);
  lane->Wait();
  EXPECT_EQ(used.size(), 0);
  EXPECT_FALSE(Machine().freed_in_use);

  std::shared_ptr<std::byte> lasting = backend->Allocate(100);
  EXPECT_THAT(used, testing::ElementsAre(lasting.get()));
  EXPECT_EQ(backend->Allocate(kFakeDeviceBytes + 1), nullptr);
  lasting.reset();
  EXPECT_EQ(used.size(), 0);
  EXPECT_NO_THROW(backend->ReleaseCache());
}

TEST_F(Cards, AnOrdinaryOneTakesMemoryFromItsPool) {
  ExpectMemoryComesAndGoes(Machine().pooled_memory);
}

TEST_F(Cards, OneWithoutPoolsServesAndFreesOnlyWhatIsIdle) {
  Machine().has_pools = false;
  ExpectMemoryComesAndGoes(Machine().plain_memory);
}

TEST_F(Cards, WorkSideBySideStaysBetweenItsNeighboursThoughOneThrows) {
  cuda::Context context({});
  CUstream_st* const own = context.stream();
  char before = 0;
  std::array<char, 5> targets{};
  std::set<CUstream_st*> streams;
  const auto queue = [&](int64_t k) {
    EXPECT_THAT(Machine().follows[context.stream()], testing::Contains(&before));
    streams.insert(context.stream());
    context.CopyAsync(&targets.at(k), &before, 1);
  };
  context.CopyAsync(&before, targets.data(), 1);
  EXPECT_THROW(context.SideBySide(std::ssize(targets) + 1, queue), std::out_of_range);
  EXPECT_GT(streams.size(), 1);
  EXPECT_EQ(context.stream(), own);
  EXPECT_EQ(Machine().follows[own].size(), 1 + targets.size());
}

TEST_F(Cards, TheListSaysWhichAllowOnlyOneProcess) {
  const std::string line = Cat("\ndevice\t0\tGPU-", kCardDigits, '\t', Machine().model);
  EXPECT_THAT(ListDevices(), EndsWith(line + "\n"));
  Machine().exclusive = true;
  EXPECT_THAT(ListDevices(), EndsWith(line + "\texclusive\n"));
}

TEST_F(Cards, AMigSliceGoesByItsOwnUuid) {
  Machine().model += " MIG 1g.10gb";
  const std::string uuid = Cat("MIG-", kSliceDigits);
  EXPECT_THAT(ListDevices(), HasSubstr(Cat("device\t0\t", uuid, '\t')));
  EXPECT_EQ(MakeBackend({.uuid = uuid})->info().model, Machine().model);
}

TEST_F(Cards, OneThatHasVanishedIsToldFromOneThatNeverWasThere) {
  const auto lost = HasSubstr("A container can lose its GPUs");
  EXPECT_THAT([] { MakeBackend({.uuid = "GPU-other"}); },
              ThrowsMessage<std::runtime_error>(AllOf(lost, HasSubstr("GPU-other"))));
  Machine().visible = false;
  const auto none = HasSubstr("No GPU is visible");
  EXPECT_THAT([] { MakeBackend({.uuid = Cat("GPU-", kCardDigits)}); },
              ThrowsMessage<std::runtime_error>(AllOf(lost, none)));
  EXPECT_THAT(ListDevices, ThrowsMessage<std::runtime_error>(AllOf(Not(lost), none)));
}

constexpr int64_t kSlabBytes = 2 * kFakeDeviceBytes;

TEST_F(Cards, ASlabIsMappedReadOnlyAndLeavesNothingBehind) {
  const std::unique_ptr<SlabDriver> driver = MakeSlabDriver();
  Machine().slab_writable = true;
  auto mapping = driver->Map(driver->Make(kSlabBytes).get(), kSlabBytes);
  EXPECT_FALSE(Machine().slab_writable);
  mapping->SetWritable(true);
  EXPECT_TRUE(Machine().slab_writable);
  mapping.reset();
  EXPECT_EQ(Machine().slab_resources, 0);
}

TEST_F(Cards, OneThatCannotShareMemoryHasNoSlabs) {
  Machine().has_slabs = false;
  EXPECT_EQ(MakeSlabDriver(), nullptr);
  Machine() = {.exports_slabs = false};
  EXPECT_EQ(MakeSlabDriver(), nullptr);
  EXPECT_EQ(Machine().slab_resources, 0);
}

TEST_F(Cards, NeitherABadBufferNorAFullCardEndsAWorker) {
  const std::unique_ptr<SlabDriver> driver = MakeSlabDriver();
  const Descriptor slab = driver->Make(kSlabBytes);
  const auto fails_with = [](Trouble trouble) {
    return testing::Throws<BackendError>(testing::Property(&BackendError::trouble, trouble));
  };
  EXPECT_THAT([&] { driver->Make(8 * kSlabBytes); }, fails_with(Trouble::kOutOfMemory));
  EXPECT_THAT([&] { driver->Map(-1, kSlabBytes); }, fails_with(Trouble::kBadCall));
  EXPECT_THAT([&] { driver->Map(slab.get(), 8 * kSlabBytes); }, fails_with(Trouble::kBadCall));
  Machine().slab_device = 1;
  EXPECT_THAT([&] { driver->Map(slab.get(), kSlabBytes); }, fails_with(Trouble::kBadCall));
  EXPECT_EQ(Machine().slab_resources, 0);
}

// The version is read once for each type, so each test below has a type of its own.
template <class T>
bool TwoLanesOverlapInGeev() {
  const auto lane = [] {
    cuda::Context context({});
    T number{};
    int32_t info = -1;
    const auto matrix = Stack<T>::ColumnMajor(&number, 1, 1, 1);
    cuda::Eigensolvers<T>(context).Geev(matrix, matrix, {}, Infos::ColumnMajor(&info, 1, 1, 1),
                                        {false});
    context.Finish();
    EXPECT_EQ(info, 0);
  };
  std::thread other(lane);
  lane();
  other.join();
  return Machine().geev_overlapped;
}

TEST_F(Cards, LanesTakeTurnsInACusolverWhoseGeevRaces) {
  Machine().solver_version = {12, 0, 3};
  Machine().geev_time = 200ms;
  EXPECT_FALSE(TwoLanesOverlapInGeev<float>());
}

TEST_F(Cards, LanesShareACusolverWhoseGeevIsMended) {
  Machine().geev_time = 30s;
  EXPECT_TRUE(TwoLanesOverlapInGeev<double>());
}

}  // namespace
}  // namespace linalgd::test
