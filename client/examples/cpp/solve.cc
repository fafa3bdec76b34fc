// Solves a system on the server whose address is the argument.
#include <linalgd/client.h>

#include <iostream>

int main(int argc, char** argv) try {
  const linalgd::Client client(argc > 1 ? argv[1] : "localhost:50051");
  const linalgd::Tensor a({2, 2}, std::vector<double>{3, 1, 1, 2});
  const linalgd::Tensor b({2}, std::vector<double>{9, 8});

  linalgd::Pending det = client.Start(linalgd::op::Det(a));
  const linalgd::Result solved = client.Run(linalgd::op::Solve(a, b));
  for (const double x : solved["x"].values<double>()) std::cout << x << ' ';
  std::cout << "with the determinant " << det.Get()["det"].values<double>()[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
