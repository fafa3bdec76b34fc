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
  SlabTurns::Turn first(turns, {{&slab, true}});
  SlabTurns::Turn second(turns, {{&slab, true}});
  first.Open();
  second.Open();
  first.Seal();
  EXPECT_TRUE(driver.writable);
  second.Seal();
  EXPECT_FALSE(driver.writable);
}

TEST_F(SlabTest, AWriterWaitsForAnEarlierReader) {
  std::optional<SlabTurns::Turn> reader;
  reader.emplace(turns, std::vector<SlabUse>{{&slab, false}}).Open();
  auto writing =
      std::async(std::launch::async, [&] { SlabTurns::Turn(turns, {{&slab, true}}).Open(); });
  EXPECT_EQ(writing.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  EXPECT_FALSE(driver.writable);
  reader.reset();
  writing.get();
  EXPECT_TRUE(driver.writable);
}

TEST_F(SlabTest, OnlyAJobThatMustWaitAsksForMoreTime) {
  const auto unasked = [] { ADD_FAILURE() << "nothing stands in its way"; };
  std::optional<SlabTurns::Turn> reader;
  reader.emplace(turns, std::vector<SlabUse>{{&slab, false}}, unasked);
  {
    const SlabTurns::Turn other_reader(turns, {{&slab, false}}, unasked);
  }
  std::promise<void> asked;
  auto writing = std::async(std::launch::async, [&] {
    SlabTurns::Turn(turns, {{&slab, true}}, [&] { asked.set_value(); }).Open();
  });
  EXPECT_EQ(asked.get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
  reader.reset();
  writing.get();
}

TEST_F(SlabTest, OneThatCannotBeSealedEndsItsWorker) {
  SlabTurns::Turn turn(turns, {{&slab, true}});
  turn.Open();
  driver.refuses = true;
  try {
    turn.Seal();
    FAIL() << "it was sealed";
  } catch (const BackendError& error) {
    EXPECT_TRUE(error.fatal());
  }
}

}  // namespace
}  // namespace linalgd::test
