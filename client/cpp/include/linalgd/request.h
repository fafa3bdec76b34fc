// What the functions of operations.h take and make.
#pragma once

#include <complex>
#include <map>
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

}  // namespace op
}  // namespace linalgd
