#include "worker/slabs.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <optional>

#include "backend/backend.h"

namespace linalgd::test {
namespace {

class WatchedDriver : public SlabDriver {
 public:
  Descriptor Make(int64_t /*bytes*/) override { return {}; }
  std::unique_ptr<SlabMapping> Map(int /*descriptor*/, int64_t /*bytes*/) override {
    return std::make_unique<Watched>(*this);
  }

  std::atomic<bool> writable = false;
  bool refuses = false;

 private:
  class Watched : public SlabMapping {
   public:
    explicit Watched(WatchedDriver& driver) : driver_(driver) {}
    std::byte* data() const override { return nullptr; }
    void SetWritable(bool wanted) override {
      if (driver_.refuses) throw BackendError(Trouble::kBadCall, "refused");
      driver_.writable = wanted;
    }

   private:
    WatchedDriver& driver_;
  };
};

class SlabTest : public testing::Test {
 protected:
  SlabTest() { slab.Reach(); }

  WatchedDriver driver;
  Slab slab{driver, {}, 1};
  SlabTurns turns;
};

TEST_F(SlabTest, IsWritableUntilItsLastWriterIsDone) {
  SlabTurns::Turn first(turns);
  SlabTurns::Turn second(turns);
  first.Open(slab);
  second.Open(slab);
  first.End([] {});
  EXPECT_TRUE(driver.writable);
  second.End([] {});
  EXPECT_FALSE(driver.writable);
}

TEST_F(SlabTest, IsSealedBeforeTheAnswerWhileAnotherJobRuns) {
  const SlabTurns::Turn other(turns);
  SlabTurns::Turn turn(turns);
  turn.Open(slab);
  std::optional<bool> writable_at_answer;
  turn.End([&] { writable_at_answer = driver.writable; });
  EXPECT_EQ(writable_at_answer, false);
}

TEST_F(SlabTest, ALoneJobAnswersFirstAndNoJobStartsUntilItHasSealed) {
  std::future<bool> writable_for_next;
  {
    SlabTurns::Turn turn(turns);
    turn.Open(slab);
    turn.End([&] {
      EXPECT_TRUE(driver.writable);
      writable_for_next = std::async(std::launch::async, [&] {
        const SlabTurns::Turn next(turns);
        return driver.writable.load();
      });
      EXPECT_EQ(writable_for_next.wait_for(std::chrono::milliseconds(20)),
                std::future_status::timeout);
    });
  }
  EXPECT_FALSE(writable_for_next.get());
}

TEST_F(SlabTest, OneThatCannotBeSealedEndsItsWorker) {
  SlabTurns::Turn turn(turns);
  turn.Open(slab);
  driver.refuses = true;
  try {
    turn.End([] {});
    FAIL() << "it was sealed";
  } catch (const BackendError& error) {
    EXPECT_TRUE(error.fatal());
  }
}

}  // namespace
}  // namespace linalgd::test
