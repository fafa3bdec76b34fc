// Array steps from the C++ client.
#include "linalgd/arrays.h"

#include <gmock/gmock.h>

#include "linalgd/client.h"
#include "tests/cpp/client/server.h"

namespace linalgd {
namespace {

class ArraysTest : public testing::Test {
 protected:
  std::vector<double> Result(const Request& request) const {
    return test::Values(client.Run(request)["result"]);
  }
  static auto Is(const std::vector<double>& values) { return testing::ElementsAreArray(values); }

  test::Server server;
  Client client{server.address()};
  const Tensor a{{2, 3}, std::vector<double>{4, 1, 9, 16, 25, 0}};
  const Tensor places{{2, 1}, std::vector<int64_t>{-1, 0}};
};

TEST_F(ArraysTest, ViewsPickElements) {
  EXPECT_THAT(Result(op::Copy(Strided(a).Transposed())), Is({4, 16, 1, 25, 9, 0}));
  EXPECT_THAT(Result(op::Copy(Strided(a).Slice(1, 2, 2, -2))), Is({9, 4, 0, 16}));
  EXPECT_THAT(Result(op::Copy(Strided(a).Diagonal().BroadcastTo({2, 2}))), Is({4, 25, 4, 25}));
  EXPECT_THROW(Strided(a).Slice(1, 1, 2, 2), std::invalid_argument);
  EXPECT_THROW(Strided(a).Slice(2, 0, 1), std::invalid_argument);
  EXPECT_THROW(Strided(a).BroadcastTo({3, 3}), std::invalid_argument);
}

TEST_F(ArraysTest, EveryStepGivesItsResult) {
  EXPECT_THAT(Result(op::Map(v1::MAP_FUNCTION_SQRT, a)), Is({2, 1, 3, 4, 5, 0}));
  EXPECT_THAT(Result(op::Map(v1::MAP_FUNCTION_LESS, places, a)), Is({1, 1, 1, 1, 1, 0}));
  EXPECT_THAT(Result(op::Reduce(v1::REDUCTION_ARGMAX, a, {1})), Is({2, 1}));
  EXPECT_THAT(Result(op::Scan(v1::REDUCTION_SUM, a, 0)), Is({4, 1, 9, 20, 26, 9}));
  EXPECT_THAT(client.Run(op::Sort(a))["indices"].values<int64_t>(),
              testing::ElementsAre(1, 0, 2, 2, 0, 1));
  EXPECT_THAT(Result(op::Take(a, places, 1)), Is({9, 16}));
  EXPECT_THAT(Result(op::Put(a, places, places, 1)), Is({4, 1, -1, 0, 25, 0}));
  EXPECT_THAT(Result(op::Assign(Strided(a).Slice(1, 1, 1), places)), Is({4, -1, 9, 16, 0, 0}));
  EXPECT_THAT(Result(op::Join(0, Strided(a).Slice(0, 1, 1), a)),
              Is({16, 25, 0, 4, 1, 9, 16, 25, 0}));
  EXPECT_THAT(Result(op::Arange(3)), Is({0, 1, 2}));
}

TEST_F(ArraysTest, APipelineMixesThemWithOperationsOnMatrices) {
  const Tensor narrow{{2, 2}, std::vector<int16_t>{4, 0, 0, 16}};
  Pipeline pipeline;
  const Tensor factor = pipeline.Add(op::Cholesky(narrow))["factor"];
  const Tensor product =
      pipeline.Add(op::Reduce(v1::REDUCTION_PRODUCT, Strided(factor).Diagonal(), {0}))["result"];
  pipeline.Fetch(product);
  EXPECT_THAT(test::Values(client.Run(pipeline).Fetched(product)), Is({8}));
}

TEST_F(ArraysTest, ANarrowBatchIsCutSoThatItsWideCopyFitsTheServer) {
  constexpr int64_t kCount = 300;
  std::vector<int8_t> entries(kCount * 64 * 64);
  for (size_t k = 0; k < entries.size(); ++k) entries[k] = k % 4096 % 65 == 0 ? 1 : 0;
  const Request request = op::Det(Tensor({kCount, 64, 64}, std::move(entries)));
  EXPECT_THAT(test::Values(client.Run(request)["det"]), Is(std::vector<double>(kCount, 1)));
}

TEST_F(ArraysTest, ABadShapeIsRefusedAtOnceAndABadIndexByTheServer) {
  EXPECT_THROW(Pipeline().Add(op::Map(v1::MAP_FUNCTION_ADD, a, Strided(a).Transposed())),
               std::invalid_argument);
  const Tensor far{{1, 1}, std::vector<int32_t>{3}};
  EXPECT_THAT([&] { client.Run(op::Take(a, far, 1)); },
              testing::ThrowsMessage<RpcError>(testing::HasSubstr("the index 3 is out of range")));
}

}  // namespace
}  // namespace linalgd
