// A function for each operation, which makes the request that Client::Run() or Start() sends. The
// comments name the outputs; operations.proto gives their shapes and `info`. Operands of different
// types are promoted as in NumPy.
#pragma once

#include <complex>
#include <map>
#include <optional>
#include <string>

#include "linalgd/tensor.h"
#include "linalgd/v1/compute.pb.h"

namespace linalgd {

struct Request {
  std::map<std::string, Tensor, std::less<>> operands;
  v1::ComputeRequest header;  // The operation and its options.
};

namespace op {

struct SolveOptions {
  bool vector = false;  // `b` is a stack of vectors.
  v1::Transpose trans = v1::TRANSPOSE_N;
  bool unit_diagonal = false;  // For SolveTriangular().
};

struct MatmulOptions {
  v1::Transpose trans_a = v1::TRANSPOSE_N;
  v1::Transpose trans_b = v1::TRANSPOSE_N;
  Tensor c;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 1;
};

Request Solve(Tensor a, Tensor b, bool vector = false);  // x
Request Inv(Tensor a);                                   // inverse
Request Det(Tensor a);                                   // det
Request Slogdet(Tensor a);                               // sign, logabsdet
Request Cholesky(Tensor a, bool upper = false);          // factor
Request CholeskySolve(Tensor factor, Tensor b, bool upper = false, bool vector = false);  // x
Request CholeskyInverse(Tensor factor, bool upper = false);                               // inverse
Request LuFactor(Tensor a, bool pivot = true);  // lu, pivots
Request LuSolve(Tensor lu, Tensor pivots, Tensor b, const SolveOptions& options = {});      // x
Request SolveTriangular(Tensor a, Tensor b, bool upper, const SolveOptions& options = {});  // x

Request Qr(Tensor a, v1::QrMode mode = v1::QR_MODE_REDUCED);                            // q, r
Request Geqrf(Tensor a);                                                                // h, tau
Request Orgqr(Tensor h, Tensor tau);                                                    // q
Request Ormqr(Tensor h, Tensor tau, Tensor c, bool left = true, bool adjoint = false);  // product
// x, residuals, rank
Request Lstsq(Tensor a, Tensor b, std::optional<double> rcond = {}, bool vector = false);

Request Eigh(Tensor a, bool upper = false, Tensor b = {});      // eigenvalues, eigenvectors
Request Eigvalsh(Tensor a, bool upper = false, Tensor b = {});  // eigenvalues
Request Eig(Tensor a);                                          // eigenvalues, eigenvectors
Request Eigvals(Tensor a);                                      // eigenvalues
Request Svd(Tensor a, bool full_matrices = true);               // u, s, vh
Request Svdvals(Tensor a);                                      // s
Request Pinv(Tensor a, std::optional<double> rcond = {});       // pinv

Request Matmul(Tensor a, Tensor b, const MatmulOptions& options = {});  // product
Request Add(Tensor a, Tensor b, std::complex<double> alpha = 1);        // sum
Request Sum(Tensor a, int axis);                                        // sum

}  // namespace op
}  // namespace linalgd
