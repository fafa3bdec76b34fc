// The C++ client against a server of its own, with limits so low that small calls travel in parts.
#include "linalgd/client.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "base/clock.h"
#include "core/shape.h"
#include "tests/cpp/client/server.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;
using test::Values;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
using Numbers = std::vector<double>;

class ClientTest : public testing::Test {
 protected:
  Client Connect(const ClientOptions& options = {}) const {
    return Client(server_.address(), options);
  }

 private:
  test::Server server_;
};

Tensor Counting(const Tensor::Axes& shape) {
  Numbers values(Product(shape));
  std::iota(values.begin(), values.end(), 1);
  return {shape, values};
}

TEST_F(ClientTest, RunsEveryOperationWithItsOptions) {
  const Tensor a({2, 2}, Numbers{4, 2, 2, 10});  // U^T U.
  const Tensor u({2, 2}, Numbers{2, 1, 0, 3});
  const Tensor d({2, 2}, Numbers{2, 0, 0, 4});
  const Tensor swap({2, 2}, Numbers{1, 2, 2, 1});
  const Tensor b({2}, Numbers{8, 22});
  const Tensor tau({1}, Numbers{2});
  const Tensor pivots({2}, std::vector<int32_t>{1, 2});
  struct Row {
    Request request;
    const char* output;
    Numbers expected;
  };
  std::vector<Row> rows = {
      {op::Solve(a, Tensor({1, 2}, Numbers{8, 22}), true), "x", {1, 2}},
      {op::Inv(d), "inverse", {0.5, 0, 0, 0.25}},
      {op::Det(a), "det", {36}},
      {op::Slogdet(swap), "sign", {-1}},
      {op::Cholesky(a, true), "factor", {2, 1, 0, 3}},
      {op::CholeskySolve(u, b, true), "x", {1, 2}},
      {op::CholeskyInverse(u, true), "inverse", {10. / 36, -2. / 36, -2. / 36, 4. / 36}},
      {op::LuFactor(swap, false), "lu", {1, 2, 2, -3}},
      {op::LuSolve(u, pivots, b, {.trans = v1::TRANSPOSE_T}), "x", {4, 6}},
      {op::SolveTriangular(u, b, true, {.unit_diagonal = true}), "x", {-14, 22}},
      {op::Qr(u, v1::QR_MODE_R), "r", {2, 1, 0, 3}},
      {op::Geqrf(u), "tau", {0, 0}},
      {op::Orgqr(d, tau), "q", {-1, 0, 0, 1}},
      {op::Ormqr(d, tau, u, false), "product", {-2, 1, 0, 3}},
      {op::Lstsq(d, b, 0.75), "x", {0, 5.5}},
      {op::Eigh(u, false), "eigenvalues", {2, 3}},
      {op::Eigvalsh(d, false, d), "eigenvalues", {1, 1}},
      {op::Eig(u), "eigenvalues", {2, 3}},
      {op::Eigvals(d), "eigenvalues", {2, 4}},
      {op::Svd(Tensor({2, 1}, Numbers{1, 0}), false), "u", {1, 0}},
      {op::Svdvals(d), "s", {4, 2}},
      {op::Pinv(d, 0.75), "pinv", {0, 0, 0, 0.25}},
      {op::Matmul(u, u, {.trans_a = v1::TRANSPOSE_T, .c = d, .alpha = 2, .beta = -1}),
       "product",
       {6, 4, 4, 16}},
      {op::Add(d, b, 2), "sum", {18, 44, 16, 48}},
      {op::Sum(u, 0), "sum", {2, 4}},
      {op::Expm(Tensor({2, 2}, Numbers{0, 3, 0, 0})), "exponential", {1, 3, 0, 1}},
      {op::Powh(d, 2, 0.75), "power", {0, 0, 0, 16}},
      {op::Logh(d), "logarithm", {std::log(2), 0, 0, std::log(4)}},
      {op::Polar(d), "p", {2, 0, 0, 4}},
      {op::LdlFactor(a), "ld", {4, 0, 0.5, 9}},
      {op::LdlSolve(d, pivots, b), "x", {4, 5.5}},
  };
  const Client client = Connect();
  EXPECT_EQ(std::ssize(rows), client.ServerInfo().operations_size());
  rows.insert(rows.end(), {{op::Inv(d, true), "rcond", {0.5}},
                           {op::Cholesky(swap, false, {0.5, 2}), "added", {2}},
                           {op::Qr(d, v1::QR_MODE_R, true), "r", {-4, 0, 0, -2}},
                           {op::Eigvalsh(d, false, {}, {1, 1}), "eigenvalues", {4}},
                           {op::Svdvals(d, 1), "s", {4}}});
  for (const Row& row : rows) {
    EXPECT_THAT(Values(client.Start(row.request).Get()[row.output]),
                Pointwise(DoubleNear(1e-14), row.expected))
        << row.request.header.ShortDebugString();
  }
}

TEST_F(ClientTest, PromotesTypes) {
  const Tensor single({1}, std::vector<float>{1});
  const Tensor integer({1}, std::vector<int32_t>{2});
  const Client client = Connect();
  EXPECT_EQ(client.Run(op::Add(single, single))["sum"].dtype(), v1::DTYPE_FLOAT32);
  EXPECT_THAT(client.Run(op::Add(single, integer, {0, 1}))["sum"].values<std::complex<double>>(),
              ElementsAre(std::complex<double>(1, 2)));
}

TEST_F(ClientTest, ABroadcastBatchLargerThanTheBudgetTravelsInParts) {
  const Tensor a = Counting({300, 1, 4, 4});
  const Numbers b = Values(Counting({70, 4, 4}));
  const Result result = Connect().Run(op::Add(a, Tensor::View<double>({70, 4, 4}, b), 1e4));
  const auto sum = result["sum"].values<double>();
  ASSERT_THAT(result["sum"].shape(), ElementsAre(300, 70, 4, 4));
  for (size_t k = 0; k < sum.size(); ++k) {
    ASSERT_EQ(sum[k], a.values<double>()[(k / b.size() * 16) + (k % 16)] + (1e4 * b[k % b.size()]))
        << k;
  }
}

TEST_F(ClientTest, FailuresInDifferentPartsKeepTheirPlaces) {
  Numbers a = Values(Counting({200000}));
  a[7] = a[150001] = 0;
  a[199999] = NAN;
  const Request request = op::Inv(Tensor({2, 100000, 1, 1}, a));
  const Client client = Connect();
  EXPECT_THAT(
      [&] { client.Run(request); },
      ThrowsMessage<LinAlgError>(HasSubstr("[0, 7] singular (info 1); [1, 50001] singular")));
  const Result result = client.Run(request, {.check = false});
  EXPECT_EQ(result.failure_count, 3);
  for (size_t k = 0; k < a.size(); ++k) {
    ASSERT_EQ(result.info.values<int32_t>()[k], std::isnan(a[k]) ? -1 : a[k] == 0) << k;
    ASSERT_TRUE(!(a[k] > 0) || result["inverse"].values<double>()[k] == 1 / a[k]) << k;
  }
}

TEST_F(ClientTest, EveryKindOfCallCanAskForChecks) {
  const Client client = Connect();
  const Request in_parts = op::Inv(Counting({100000, 1, 1}));
  EXPECT_TRUE(client.Run(in_parts, {.verify = true}).execution.verified());
  EXPECT_FALSE(client.Run(in_parts).execution.verified());

  const Tensor a({2, 2}, Numbers{3, 1, 1, 2});
  EXPECT_TRUE(client.Run(op::Inv(client.Upload(a)), {.verify = true}).execution.verified());
  Pipeline pipeline;
  pipeline.Add(op::Matmul(pipeline.Add(op::Inv(a)).at("inverse"), a));
  EXPECT_TRUE(client.Run(pipeline, {.verify = true}).execution.verified());
}

TEST_F(ClientTest, CallersBackOffWhileTheServerIsFull) {
  const Client client = Connect();
  const Tensor a = Counting({200, 200});  // With its sum, most of the budget.
  std::vector<Pending> calls;
  while (calls.size() < 12)
    calls.push_back(client.Start(op::Sum(Tensor({1, 200, 200}, Values(a)), 0)));
  for (Pending& call : calls) EXPECT_EQ(Values(call.Get()["sum"]), Values(a));
}

TEST_F(ClientTest, ErrorsNameTheirCause) {
  const Client client = Connect();
  EXPECT_THAT(
      [&] { client.Run(op::Inv(Counting({2, 3}))); },
      ThrowsMessage<std::invalid_argument>(HasSubstr("`a` of shape (2, 3) must be square")));
  EXPECT_THAT([&] { client.Run(op::Inv(Counting({400, 400}))); },
              ThrowsMessage<RpcError>(HasSubstr("(CALL_TOO_LARGE)")));
  EXPECT_THROW(Tensor({3}, Numbers{1, 2}), std::invalid_argument);
  EXPECT_THROW(Counting({3}).values<float>(), std::invalid_argument);
  EXPECT_THAT(client.Run(op::Inv(Counting({0, 2, 2})))["inverse"].shape(), ElementsAre(0, 2, 2));
}

TEST_F(ClientTest, ACallWaitsForADeviceUntilItIsCancelledOrOutOfPatience) {
  const Client client = Connect({.patience = 1h});
  const Request request = op::Det(Counting({2, 2}));
  client.Drain("cpu");
  Pending cancelled = client.Start(request);
  Pending patient = client.Start(request);
  EXPECT_FALSE(cancelled.WaitFor(100ms));
  cancelled.Cancel();
  EXPECT_THAT([&] { cancelled.Get(); }, ThrowsMessage<RpcError>(HasSubstr("CANCELLED")));
  EXPECT_THROW(client.Run(request, {.timeout = 50ms}), RpcError);
  client.Resume("cpu");
  EXPECT_THAT(Values(patient.Get()["det"]), ElementsAre(DoubleNear(-2, 1e-14)));
}

}  // namespace
}  // namespace linalgd
