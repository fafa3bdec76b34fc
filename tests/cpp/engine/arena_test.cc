#include "memory/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

#include "core/shape.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kBudget = int64_t{16} << 20;

TEST(Arena, StartsEmptyAndGivesIdleSlabsBack) {
  const auto arena = std::make_shared<Arena>(kBudget);
  EXPECT_EQ(arena->use().mapped, 0);
  auto held = arena->Reserve(256, 512, Time());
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
    EXPECT_TRUE(arena->Reserve(256, 256, Time()));
    EXPECT_TRUE(arena->Reserve(input, kBudget - input, Time())) << input;
  }
}

TEST(Arena, ReservesBothOrNeither) {
  const auto arena = std::make_shared<Arena>(kBudget);
  const auto held = arena->Reserve(kBudget / 2, 256, Time());
  EXPECT_FALSE(arena->Reserve(256, kBudget / 2, Now() + 1ms));
  EXPECT_EQ(arena->use().used, (kBudget / 2) + 256);
}

TEST(Arena, TakesTheSmallestGapThatFitsAndJoinsNeighbours) {
  const auto arena = std::make_shared<Arena>(kBudget, kBudget / 2);
  const auto take = [&](int64_t units) {
    return arena->ReserveResident(Use::kInput, units * kAlignment, Time());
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
      const auto held = arena->Reserve(size(), size(), Now() + 60s).value_or(Reservation());
      ASSERT_TRUE(held.input && held.output);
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
