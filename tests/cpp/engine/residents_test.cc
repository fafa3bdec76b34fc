#include "memory/residents.h"

#include <gtest/gtest.h>

#include "tests/cpp/engine/reserving.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMiB = 1 << 20;

class ResidentsTest : public testing::Test {
 protected:
  ResidentsTest() { residents.Identify("here"); }

  std::string Commit(Residents& server, const std::shared_ptr<Residents::Promise>& promise,
                     Duration ttl = 10s) {
    const std::string handle = server.NewHandle();
    const Placement place{ReserveResident(*arena, Use::kInput, 1024)};
    server.Commit(promise, {{handle, {{DType::kFloat64, {128}}, place}}}, ttl);
    return handle;
  }
  std::string Keep(const std::string& key = "") {
    return Commit(residents, residents.Begin(key, 1, caller));
  }

  static std::string Verdict(const std::function<void()>& step) {
    try {
      step();
      return "OK";
    } catch (const Error& error) {
      return std::string(Name(error.reason()));
    }
  }
  std::string Try(const std::string& handle) {
    return Verdict([&] { residents.Use(handle, *caller); });
  }

  Time now = Time() + 1000h;
  std::shared_ptr<Arena> arena = std::make_shared<Arena>(16 * kMiB, 8 * kMiB);
  QuotaPtr caller = std::make_shared<Quota>();
  Residents residents{3, [this] { return now; }};
};

TEST_F(ResidentsTest, ExpireOnTimeUnlessUseRenewsThem) {
  const std::string used = Keep();
  const std::string idle = Keep();
  now += 10s - 1ns;
  residents.Sweep();
  EXPECT_EQ(residents.use().tensors, 2);
  EXPECT_EQ(Try(used), "OK");
  now += 1ns;
  residents.Sweep();
  EXPECT_EQ(residents.use().tensors, 1);
  EXPECT_EQ(arena->use().used, 1024);
  EXPECT_EQ(Try(idle), "HANDLE_EXPIRED");
  now += 10s - 1ns;
  EXPECT_EQ(Try(used), "HANDLE_EXPIRED");  // Without a sweep.
  EXPECT_EQ(arena->use().used, 0);
}

TEST_F(ResidentsTest, DoNotExpireUnderALongCall) {
  const std::string handle = Keep();
  {
    const Resident in_use = residents.Use(handle, *caller);
    now += 1h;
    residents.Sweep();
  }
  now += 9s;
  residents.Sweep();
  EXPECT_EQ(Try(handle), "OK");
}

TEST_F(ResidentsTest, ReleaseIsIdempotentAndSparesACallInProgress) {
  const std::string handle = Keep();
  Resident in_use = residents.Use(handle, *caller);
  residents.Release(handle, *caller);
  residents.Release(handle, *caller);
  EXPECT_EQ(Try(handle), "HANDLE_RELEASED");
  EXPECT_EQ(residents.use().bytes, 0);
  EXPECT_EQ(arena->use().used, 1024);
  in_use = {};
  EXPECT_EQ(arena->use().used, 0);
}

TEST_F(ResidentsTest, AHandleTellsItsServerAndItsStart) {
  Residents earlier(3, Now);
  earlier.Identify("here");
  Residents other(3, Now);
  other.Identify("there");
  EXPECT_EQ(Try(earlier.NewHandle()), "SERVER_RESTARTED");
  EXPECT_EQ(Try(other.NewHandle()), "WRONG_REPLICA");
  EXPECT_EQ(Try(residents.NewHandle()), "UNKNOWN_HANDLE");
  EXPECT_EQ(Try("x"), "UNKNOWN_HANDLE");
  EXPECT_EQ(Verdict([&] { residents.Release(earlier.NewHandle(), *caller); }), "OK");
  EXPECT_EQ(Verdict([&] { residents.Release(other.NewHandle(), *caller); }), "WRONG_REPLICA");
}

TEST_F(ResidentsTest, OnlyTheLastAttemptWithAKeyKeepsAnything) {
  const std::string answered = Keep("key");
  const auto slow = residents.Begin("key", 1, caller);
  const std::string last = Keep("key");
  EXPECT_EQ(Verdict([&] { Commit(residents, slow); }), "CANCELLED");
  EXPECT_EQ(Try(answered), "HANDLE_RELEASED");
  EXPECT_EQ(Try(last), "OK");
  EXPECT_EQ(arena->use().used, 1024);
  residents.Sweep();
  residents.Revoke("key", *caller);
  EXPECT_EQ(arena->use().used, 0);
  residents.Revoke("late", *caller);
  EXPECT_EQ(Verdict([&] { Keep("late"); }), "CANCELLED");
}

TEST_F(ResidentsTest, ANamedTenantsHandlesAndKeysAreItsOwn) {
  const QuotaPtr unnamed = caller;
  const QuotaPtr owner = std::make_shared<Quota>("owner");
  const std::string common = Keep();
  caller = owner;
  const std::string own = Keep("key");
  for (const QuotaPtr& other : {unnamed, std::make_shared<Quota>("other")}) {
    caller = other;
    EXPECT_EQ(Try(own), "UNKNOWN_HANDLE");
    EXPECT_EQ(Try(common), "OK");
    residents.Release(own, *caller);
    residents.Release(Keep("key"), *caller);
    residents.Revoke("key", *caller);
  }
  caller = owner;
  EXPECT_EQ(Try(own), "OK");
  owner->handles.limit = 1;
  EXPECT_EQ(Verdict([&] { Keep(); }), "TOO_MANY_HANDLES");
  residents.Revoke("key", *caller);
  EXPECT_EQ(Verdict([&] { Keep(); }), "OK");
}

TEST_F(ResidentsTest, AFullTableEvictsNothing) {
  const std::array handles = {Keep(), Keep(), Keep()};
  EXPECT_EQ(Verdict([&] { Keep(); }), "TOO_MANY_HANDLES");
  for (const std::string& handle : handles) EXPECT_EQ(Try(handle), "OK");
}

TEST_F(ResidentsTest, HoweverScatteredTheyLeaveCallsTheRestOfTheBudget) {
  std::vector<std::shared_ptr<const Region>> held;
  while (auto region = ReserveResident(*arena, Use::kOutput, kMiB / 32)) held.push_back(region);
  EXPECT_EQ(held.size(), 256);
  for (size_t k = 0; k < held.size(); ++k) {
    if (k % 4 != 0) held[k].reset();
  }
  EXPECT_TRUE(Reserve(*arena, {4 * kMiB, 4 * kMiB}).has_value());
  held.clear();
  EXPECT_NE(ReserveResident(*arena, Use::kInput, 8 * kMiB), nullptr);
  // The slab that has just fallen idle must not go to a tensor of little more than half its size.
  const auto larger_half = ReserveResident(*arena, Use::kInput, 5 * kMiB);
  EXPECT_NE(ReserveResident(*arena, Use::kInput, 3 * kMiB), nullptr);
}

}  // namespace
}  // namespace linalgd::test
