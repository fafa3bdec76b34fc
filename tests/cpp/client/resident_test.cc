// Resident tensors and pipelines from the C++ client.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <numeric>

#include "client/cpp/replica.h"
#include "linalgd/client.h"
#include "tests/cpp/client/server.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;
using test::Values;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Numbers = std::vector<double>;

auto IsTwoAndThree() { return ElementsAre(DoubleNear(2, 1e-14), DoubleNear(3, 1e-14)); }

class ResidentTest : public testing::Test {
 protected:
  int64_t Live() const { return client.Status().resident_tensors(); }

  test::Server server;
  Client client{server.address()};
  const Tensor a{{2, 2}, Numbers{3, 1, 1, 2}};
  const Tensor b{{2}, Numbers{9, 8}};
};

TEST_F(ResidentTest, FactorsOnceAndSolvesAgainstTheFactor) {
  const Result factors = client.Run(op::LuFactor(a), {.keep_all = true});
  EXPECT_EQ(Live(), 2);
  EXPECT_THAT(factors["lu"].shape(), ElementsAre(2, 2));
  EXPECT_THROW(factors["lu"].values<double>(), std::invalid_argument);
  const Tensor narrow = b.As(v1::DTYPE_FLOAT32);
  EXPECT_THAT(Values(client.Run(op::LuSolve(factors["lu"], factors["pivots"], narrow))["x"]),
              IsTwoAndThree());

  const Result some = client.Start(op::LuFactor(a), {.keep = {"lu"}}).Get();
  EXPECT_THAT(some["pivots"].values<int32_t>(), ElementsAre(1, 2));
  EXPECT_EQ(Values(client.Download(some["lu"])), Values(client.Run(op::LuFactor(a))["lu"]));
}

TEST_F(ResidentTest, LastsAsLongAsAnyCopyOrUntilItIsReleased) {
  Numbers numbers(30000);  // More than a message.
  std::iota(numbers.begin(), numbers.end(), 0);
  Tensor view = client.Upload({{30000}, numbers}).Reshape({3, 10000});
  EXPECT_EQ(Values(client.Download(view)), numbers);
  EXPECT_EQ(Values(client.Run(op::Sum(view, 0))["sum"])[1], 30003);
  EXPECT_THROW(view.Reshape({7}), std::invalid_argument);
  view = {};
  EXPECT_EQ(Live(), 0);

  const Tensor resident = client.Upload(a);
  client.Release(resident);
  client.Release(resident);
  EXPECT_THAT([&] { client.Download(resident); },
              ThrowsMessage<RpcError>(HasSubstr("HANDLE_RELEASED")));
}

TEST_F(ResidentTest, Expires) {
  const Tensor brief = client.Upload(a, {.ttl = 1ms});
  std::this_thread::sleep_for(20ms);
  EXPECT_THAT([&] { client.Download(brief); },
              ThrowsMessage<RpcError>(HasSubstr("HANDLE_EXPIRED")));
}

TEST_F(ResidentTest, IsPromotedLikeAnyOperand) {
  for (const Tensor& matrix :
       {a.As(v1::DTYPE_FLOAT32), Tensor({2, 2}, std::vector<int32_t>{3, 1, 1, 2})}) {
    const Tensor x = client.Run(op::Solve(client.Upload(matrix), b.As(v1::DTYPE_COMPLEX128)))["x"];
    EXPECT_EQ(x.dtype(), v1::DTYPE_COMPLEX128);
    EXPECT_THAT(Values(x), IsTwoAndThree());
  }
  EXPECT_THAT([&] { client.Upload(a).As(v1::DTYPE_FLOAT32); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("cannot be narrowed")));
}

TEST_F(ResidentTest, APipelineBringsBackOnlyWhatIsAskedFor) {
  Pipeline pipeline;
  const Tensor matrix = pipeline.Input(a);
  const Tensor factor = pipeline.Add(op::Cholesky(matrix)).at("factor");
  const Tensor x = pipeline.Add(op::CholeskySolve(factor, client.Upload(b))).at("x");
  const Tensor back = pipeline.Add(op::Matmul(matrix, x.Reshape({2, 1}))).at("product");
  pipeline.Fetch(back);
  pipeline.Fetch(x);
  pipeline.Keep(x);
  const PipelineResult result = client.Start(pipeline).Get();
  EXPECT_THAT(Values(result.Fetched(back)),
              ElementsAre(DoubleNear(9, 1e-13), DoubleNear(8, 1e-13)));
  EXPECT_THAT(Values(result.Fetched(x)), IsTwoAndThree());
  EXPECT_THAT(Values(client.Download(result.Kept(x))), IsTwoAndThree());
  EXPECT_THROW(result.Fetched(factor), std::invalid_argument);
  EXPECT_THROW(result.Kept(back), std::invalid_argument);
  EXPECT_EQ(Live(), 2);

  Pipeline twin;
  twin.Input(a);
  twin.Add(op::Inv(a));
  EXPECT_THROW(result.Fetched(twin.Add(op::Solve(a, b)).at("x")), std::invalid_argument);
  EXPECT_THROW(Pipeline().Add(op::Inv(factor)), std::invalid_argument);
  EXPECT_THROW(client.Run(op::Inv(factor)), std::invalid_argument);
}

TEST_F(ResidentTest, APipelineReportsFailuresStepByStep) {
  Pipeline pipeline;
  pipeline.Add(op::Inv(a));
  const Tensor inverse = pipeline.Add(op::Inv({{2, 1, 1}, Numbers{4, 0}})).at("inverse");
  const Tensor det = pipeline.Add(op::Det(inverse)).at("det");
  EXPECT_THAT([&] { client.Run(pipeline); },
              ThrowsMessage<LinAlgError>(HasSubstr("step 1: 1 matrix failed: [1] singular")));
  const PipelineResult result = client.Run(pipeline, {.check = false});
  EXPECT_EQ(result.steps[0].failure_count, 0);
  EXPECT_THAT(result.steps[2].info.values<int32_t>(), ElementsAre(0, -1));
  EXPECT_THAT(Values(result.Fetched(det)), ElementsAre(0.25, testing::IsNan()));
}

TEST(Replicas, AllHandlesLieOnOneUntilItGoes) {
  std::list<test::Server> servers(3);
  std::string target = "ipv4:";
  for (const test::Server& server : servers) target += server.address() + ',';
  target.pop_back();
  const Client client(target);
  std::vector<Tensor> residents;
  for (int k = 0; k < 9; ++k) residents.push_back(client.Upload({{1}, Numbers{1.0 * k}}));
  for (int k = 0; k < 9; ++k) {
    EXPECT_THAT(Values(client.Run(op::Add(residents[k], residents[8]))["sum"]), ElementsAre(k + 8));
  }
  const auto home = std::ranges::find_if(servers, [](const test::Server& server) {
    return Client(server.address()).Status().resident_tensors() == 9;
  });
  ASSERT_NE(home, servers.end());
  servers.erase(home);
  EXPECT_THAT(Values(client.Download(client.Upload({{1}, Numbers{7}}))), ElementsAre(7));
  EXPECT_THROW(client.Download(residents[0], {.timeout = 200ms}), RpcError);
}

TEST(Replicas, OnlyAnAddressThatTheResolverListsIsDialled) {
  using detail::ResolverLists;
  EXPECT_TRUE(ResolverLists("ipv4:127.0.0.1:7,127.0.0.2:7", "127.0.0.2:7"));
  EXPECT_TRUE(ResolverLists("ipv6:[::1]:7", "[0::1]:7"));
  EXPECT_TRUE(ResolverLists("dns:///localhost:7", "127.0.0.1:7"));
  EXPECT_FALSE(ResolverLists("ipv4:127.0.0.1:7,127.0.0.2:7", "127.0.0.3:7"));
  EXPECT_FALSE(ResolverLists("127.0.0.1:7", "127.0.0.1:8"));
  EXPECT_FALSE(ResolverLists("localhost:7", "localhost:7"));
  EXPECT_FALSE(ResolverLists("localhost:7", "0.0.0.0:7"));
  EXPECT_FALSE(ResolverLists("localhost:7", ""));
  EXPECT_FALSE(ResolverLists("unix:/tmp/linalgd", "127.0.0.1:7"));
}

}  // namespace
}  // namespace linalgd
