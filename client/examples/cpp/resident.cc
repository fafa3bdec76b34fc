// Keeps factors on the server whose address is the argument, and runs two steps in one call.
#include <linalgd/client.h>

#include <iostream>

namespace {

void Print(const char* name, const linalgd::Tensor& tensor) {
  std::cout << name << ':';
  for (const double value : tensor.values<double>()) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const linalgd::Client client(argc > 1 ? argv[1] : "localhost:50051");
  const linalgd::Tensor a({2, 2}, std::vector<double>{4, 2, 2, 5});
  const linalgd::Tensor b({2}, std::vector<double>{14, 19});

  const linalgd::Result factors = client.Run(linalgd::op::LuFactor(a), {.keep_all = true});
  const linalgd::Result solved =
      client.Run(linalgd::op::LuSolve(factors["lu"], factors["pivots"], b));
  Print("x", solved["x"]);

  linalgd::Pipeline pipeline;
  const linalgd::Tensor factor = pipeline.Add(linalgd::op::Cholesky(client.Upload(a))).at("factor");
  const linalgd::Tensor x = pipeline.Add(linalgd::op::CholeskySolve(factor, b)).at("x");
  pipeline.Fetch(x);
  pipeline.Keep(factor);
  const linalgd::PipelineResult result = client.Run(pipeline);
  Print("x", result.Fetched(x));
  Print("factor", client.Download(result.Kept(factor)));

  linalgd::Pipeline chain;
  const linalgd::Tensor lower = chain.Add(linalgd::op::Cholesky(a)).at("factor");
  const linalgd::Strided diagonal = linalgd::Strided(lower).Diagonal();
  chain.Add(linalgd::op::Reduce(linalgd::v1::REDUCTION_PRODUCT, diagonal, {-1}));
  Print("the root of the determinant", client.Run(chain).steps[1]["result"]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
