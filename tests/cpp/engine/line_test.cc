#include "memory/line.h"

#include <gmock/gmock.h>

#include "tests/cpp/engine/reserving.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

class LineTest : public testing::Test {
 protected:
  static constexpr int64_t kUnit = 1 << 20;
  using Answer = std::shared_ptr<std::optional<Grant>>;

  Answer Join(int64_t bytes, const QuotaPtr& quota, double weight = 1, int64_t held = 0) {
    const auto answer = std::make_shared<std::optional<Grant>>();
    last = line.Join({.need = {.input_bytes = bytes},
                      .quota = quota,
                      .weight = weight,
                      .held_bytes = held,
                      .done = [answer](Grant grant) { *answer = std::move(grant); }},
                     now);
    line.Serve(now);
    return answer;
  }
  std::optional<Reservation> Hold(int64_t units, const QuotaPtr& quota) {
    return Reserve(*arena, {.input_bytes = units * kUnit}, quota);
  }
  void Pass(Duration duration) { line.Serve(now += duration); }

  static bool IsAdmitted(const Answer& answer) {
    return *answer && std::holds_alternative<Reservation>(**answer);
  }
  static std::optional<Shortage> ShortageOf(const Answer& answer) {
    const std::optional<Grant>& grant = *answer;
    if (!grant || !std::holds_alternative<Shortage>(*grant)) return std::nullopt;
    return std::get<Shortage>(*grant);
  }

  Time now = Time() + 1000h;
  std::shared_ptr<Arena> arena = std::make_shared<Arena>(64 * kUnit, 16 * kUnit);
  Line line{*arena, 10s, 10 * kUnit};
  Line::Id last = 0;
  QuotaPtr one = std::make_shared<Quota>();
  QuotaPtr other = std::make_shared<Quota>();
};

TEST_F(LineTest, ACallGivesWayToALargerOneInProportionToItsSize) {
  const auto held = Hold(40, one);
  const Answer large = Join(40 * kUnit, one);
  EXPECT_FALSE(line.IsOpenTo(*other));
  const Answer middling = Join(10 * kUnit, one);
  const Answer tiny = Join(256, one);
  EXPECT_FALSE(IsAdmitted(tiny));
  EXPECT_EQ(line.Serve(now), now + Line::kShortestWait);
  Pass(Line::kShortestWait);
  EXPECT_TRUE(IsAdmitted(tiny));
  Pass(2400ms);
  EXPECT_FALSE(IsAdmitted(middling));
  Pass(100ms);
  EXPECT_TRUE(IsAdmitted(middling));
  EXPECT_FALSE(large->has_value());
  Pass(7500ms);
  EXPECT_EQ(ShortageOf(large), Shortage::kMemory);
  EXPECT_TRUE(line.IsOpenTo(*other));
}

TEST_F(LineTest, ACallOfTheWholeBudgetGetsInAmongSmallOnes) {
  Answer running = Join(256, other);
  const Answer whole = Join(64 * kUnit, one);
  const Answer next = Join(256, other);
  running->reset();
  Pass(1ms);
  EXPECT_FALSE(IsAdmitted(next));
  EXPECT_TRUE(IsAdmitted(whole));
}

TEST_F(LineTest, OneThatLeavesHoldsUpNobody) {
  const auto held = Hold(40, one);
  const Answer large = Join(40 * kUnit, one);
  const Line::Id id = last;
  const Answer behind = Join(20 * kUnit, one);
  EXPECT_FALSE(IsAdmitted(behind));
  line.Leave(id);
  line.Leave(id);
  line.Serve(now);
  EXPECT_TRUE(ShortageOf(large));
  EXPECT_TRUE(IsAdmitted(behind));
  EXPECT_EQ(line.size(), 0);
}

TEST_F(LineTest, TheTenantThatHoldsLeastForItsWeightIsFirst) {
  for (const double weight : {1.0, 3.0}) {
    const auto more = Hold(24, one);
    const auto less = Hold(12, other);
    auto leaving = Hold(28, std::make_shared<Quota>());
    const Answer of_one = Join(20 * kUnit, one, weight);
    const Answer of_other = Join(20 * kUnit, other);
    leaving.reset();
    line.Serve(now);
    EXPECT_EQ(IsAdmitted(of_one), weight > 2);
    EXPECT_EQ(IsAdmitted(of_other), weight < 2);
    Pass(10s);
  }
}

TEST_F(LineTest, ATenantAtItsOwnLimitHoldsUpOnlyItself) {
  one->bytes.limit = 8 * kUnit;
  auto held = Hold(6, one);
  const Answer waiting = Join(6 * kUnit, one);
  EXPECT_FALSE(line.IsOpenTo(*one));
  EXPECT_TRUE(line.IsOpenTo(*other));
  const auto ahead = Hold(10, other);
  EXPECT_TRUE(IsAdmitted(Join(20 * kUnit, other)));
  held.reset();
  line.Serve(now);
  EXPECT_TRUE(IsAdmitted(waiting));
  EXPECT_EQ(one->bytes.used, 6 * kUnit);
}

TEST_F(LineTest, TheTenantWhoseWaitersHoldMostMakesRoomToWait) {
  const auto held = Hold(64, one);
  const Answer oldest = Join(kUnit, one, 1, 4 * kUnit);
  const Answer latest = Join(kUnit, one, 1, 4 * kUnit);
  const Answer uncounted = Join(kUnit, one);
  const Answer newcomer = Join(kUnit, other, 1, 4 * kUnit);
  EXPECT_EQ(ShortageOf(latest), Shortage::kRoomToWait);
  for (const Answer& answer : {oldest, uncounted, newcomer}) EXPECT_FALSE(answer->has_value());
}

}  // namespace
}  // namespace linalgd::test
