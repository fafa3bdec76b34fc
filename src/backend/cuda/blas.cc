#include "backend/cuda/libraries.h"
#include "backend/cuda/vendor.h"

namespace linalgd::cuda {
namespace {

// cuBLAS's substitution has failed beyond about 524,280 right-hand sides (PyTorch issue 97211).
constexpr int64_t kMostTrsmColumns = int64_t{1} << 18;

cublasOperation_t ToCublas(Transpose trans) {
  if (trans == Transpose::kNo) return CUBLAS_OP_N;
  return trans == Transpose::kYes ? CUBLAS_OP_T : CUBLAS_OP_C;
}

template <class... Stacks>
bool EvenlySpaced(const Stacks&... stacks) {
  return ((stacks.map.table == nullptr) && ...);
}

}  // namespace

template <class T>
void Cublas<T>::Trsm(Triangle triangle, Stack<T> a, Stack<T> b) {
  constexpr auto kSingle = Pick<T>(cublasStrsm_64, cublasDtrsm_64, cublasCtrsm_64, cublasZtrsm_64);
  constexpr auto kVector = Pick<T>(cublasStrsv_64, cublasDtrsv_64, cublasCtrsv_64, cublasZtrsv_64);
  const auto side = triangle.right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT;
  const auto fill = triangle.upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  const auto diagonal = triangle.unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  const auto op = ToCublas(triangle.trans);
  T one(1);

  InChunks(b.cols, triangle.right ? b.cols : kMostTrsmColumns, [&](int64_t left, int64_t width) {
    const Stack<T> x = b.Cols(left, width);
    for (int64_t k = 0; k < x.count; ++k) {
      Check(x.cols == 1 && !triangle.right
                ? kVector(context_.blas(), fill, op, diagonal, x.rows, Raw(a.Matrix(k)), a.col_step,
                          Raw(x.Matrix(k)), 1)
                : kSingle(context_.blas(), side, fill, op, diagonal, x.rows, x.cols, Raw(&one),
                          Raw(a.Matrix(k)), a.col_step, Raw(x.Matrix(k)), x.col_step),
            "trsm");
    }
  });
}

template <class T>
void Cublas<T>::Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b, T beta,
                     Stack<T> c) {
  constexpr auto kSingle = Pick<T>(cublasSgemm_64, cublasDgemm_64, cublasCgemm_64, cublasZgemm_64);
  constexpr auto kStrided = Pick<T>(cublasSgemmStridedBatched_64, cublasDgemmStridedBatched_64,
                                    cublasCgemmStridedBatched_64, cublasZgemmStridedBatched_64);
  constexpr auto kListed = Pick<T>(cublasSgemmBatched_64, cublasDgemmBatched_64,
                                   cublasCgemmBatched_64, cublasZgemmBatched_64);
  const auto op_a = ToCublas(trans_a);
  const auto op_b = ToCublas(trans_b);
  const int64_t inner = trans_a == Transpose::kNo ? a.cols : a.rows;

  if (EvenlySpaced(a, b, c) && c.count == 1) {
    Check(kSingle(context_.blas(), op_a, op_b, c.rows, c.cols, inner, Raw(&alpha), Raw(a.data),
                  a.col_step, Raw(b.data), b.col_step, Raw(&beta), Raw(c.data), c.col_step),
          "gemm");
  } else if (a.map.is_identity() && b.map.is_identity() && c.map.is_identity()) {
    InBatches(c, [&](int64_t first, int count) {
      Check(kStrided(context_.blas(), op_a, op_b, c.rows, c.cols, inner, Raw(&alpha),
                     Raw(a.Matrix(first)), a.col_step, a.matrix_step, Raw(b.Matrix(first)),
                     b.col_step, b.matrix_step, Raw(&beta), Raw(c.Matrix(first)), c.col_step,
                     c.matrix_step, count),
            "gemmStridedBatched");
    });
  } else {
    // A shared operand comes here too: with a stride of 0, cuBLAS 13.0 reads out of bounds on
    // compute capability 12.
    auto** each_a = Addresses(context_, a);
    auto** each_b = Addresses(context_, b);
    auto** each_c = Addresses(context_, c);
    InBatches(c, [&](int64_t first, int count) {
      Check(kListed(context_.blas(), op_a, op_b, c.rows, c.cols, inner, Raw(&alpha), each_a + first,
                    a.col_step, each_b + first, b.col_step, Raw(&beta), each_c + first, c.col_step,
                    count),
            "gemmBatched");
    });
  }
}

LINALGD_INSTANTIATE(Cublas);

}  // namespace linalgd::cuda
