#include "memory/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

#include "core/shape.h"
#include "tests/cpp/engine/reserving.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kBudget = int64_t{16} << 20;

TEST(Arena, StartsEmptyAndGivesIdleSlabsBack) {
  const auto arena = std::make_shared<Arena>(kBudget);
  EXPECT_EQ(arena->use().mapped, 0);
  auto held = Reserve(*arena, {256, 512});
  EXPECT_EQ(arena->use().used, 768);
  EXPECT_LT(arena->use().mapped, kBudget / 2);
  arena->Trim(Now() + 1h);
  EXPECT_GT(arena->use().mapped, 0);
  held.reset();
  arena->Trim(Now() - 1h);
  EXPECT_GT(arena->use().mapped, 0);
  arena->Trim(Now() + 1h);
  EXPECT_EQ(arena->use().mapped, 0);
}

TEST(Arena, AnyCallWithinTheBudgetFitsWhateverCameBefore) {
  const auto arena = std::make_shared<Arena>(kBudget);
  for (const int64_t input : {int64_t{256}, kBudget - 256, int64_t{0}, kBudget / 2, int64_t{256}}) {
    EXPECT_TRUE(Reserve(*arena, {256, 256}));
    EXPECT_TRUE(Reserve(*arena, {input, kBudget - input})) << input;
  }
}

TEST(Arena, ReservesBothOrNeither) {
  const auto arena = std::make_shared<Arena>(kBudget);
  const auto held = Reserve(*arena, {kBudget / 2, 256});
  EXPECT_FALSE(Reserve(*arena, {256, kBudget / 2}));
  EXPECT_EQ(arena->use().used, (kBudget / 2) + 256);
}

TEST(Arena, BytesOnTheHeapLeaveLessToMap) {
  const auto arena = std::make_shared<Arena>(kBudget);
  EXPECT_TRUE(Reserve(*arena, {kBudget}));
  auto held = Reserve(*arena, {.heap_bytes = kBudget / 2});
  EXPECT_EQ(arena->use().mapped, kBudget / 2);
  EXPECT_FALSE(Reserve(*arena, {(kBudget / 2) + 256}));
  held.reset();
  EXPECT_EQ(arena->use().mapped, 0);
}

TEST(Arena, ATenantsLimitsCountWhatItHoldsAndNothingOfARefusal) {
  const auto arena = std::make_shared<Arena>(kBudget, kBudget / 2);
  const auto quota = std::make_shared<Quota>();
  quota->bytes.limit = 4096;
  quota->resident_bytes.limit = 1024;
  const Need keeps{256, 256, 256, {{Use::kOutput, 1024}}};
  auto held = Reserve(*arena, keeps, quota);
  EXPECT_EQ(std::get<Shortage>(arena->Reserve(keeps, quota)), Shortage::kResidentQuota);
  EXPECT_EQ(std::get<Shortage>(arena->Reserve({2560}, quota)), Shortage::kQuota);
  EXPECT_EQ(quota->bytes.used, 1792);
  held.reset();
  EXPECT_EQ(quota->bytes.used + quota->resident_bytes.used + arena->use().used, 0);
}

TEST(Arena, TakesTheSmallestGapThatFitsAndJoinsNeighbours) {
  const auto arena = std::make_shared<Arena>(kBudget, kBudget / 2);
  const auto take = [&](int64_t units) {
    return ReserveResident(*arena, Use::kInput, units * kAlignment);
  };
  std::vector<std::shared_ptr<const Region>> held;
  for (const int64_t units : {3, 1, 1, 1, 2, 1}) held.push_back(take(units));
  for (const size_t freed : {0, 2, 4}) held[freed].reset();
  EXPECT_EQ(take(2)->offset, 6 * kAlignment);
  EXPECT_EQ(take(1)->offset, 4 * kAlignment);
  EXPECT_EQ(take(4)->offset, 9 * kAlignment);
  held[3].reset();
  EXPECT_EQ(take(4)->offset, 4 * kAlignment);
  held[1].reset();
  EXPECT_EQ(take(8)->offset, 0);
}

TEST(Arena, ThreadsNeverShareAByteOrPassTheBudget) {
  const auto arena = std::make_shared<Arena>(kBudget);
  const auto work = [&](int number) {
    std::mt19937 random(number);
    const auto mark = static_cast<std::byte>(number);
    for (int round = 0; round < 100; ++round) {
      const auto size = [&] {
        return Aligned(1 + static_cast<int64_t>(random() % (size_t{1} << (10 + (random() % 13)))));
      };
      const Need need{size(), size()};
      Reservation held;
      while (!held.input) held = Reserve(*arena, need).value_or(Reservation());
      EXPECT_LE(arena->use().mapped, kBudget);
      const auto each_mark = [&](auto visit) {
        for (const auto& region : {held.input, held.output}) {
          for (int64_t at = 0; at < region->size; at += kAlignment) visit(region->data()[at]);
        }
      };
      each_mark([&](std::byte& byte) { byte = mark; });
      std::this_thread::yield();
      each_mark([&](std::byte& byte) { ASSERT_EQ(byte, mark); });
    }
  };
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 8; ++number) threads.emplace_back(work, number);
  threads.clear();
  EXPECT_EQ(arena->use().used, 0);
}

}  // namespace
}  // namespace linalgd::test
