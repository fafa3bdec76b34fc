// A view of a stack of matrices in the memory of a device.
#pragma once

#include <cstdint>
#include <limits>

#include "backend/scalar.h"

namespace linalgd {

// Says which of a stack's matrices serves each matrix of a batch. This is how an operand is
// broadcast without being copied.
struct BatchMap {
  const int32_t* table = nullptr;  // In device memory.
  int32_t step = 1;                // Without a table: 1 for one each, 0 for one that all share.

  LINALGD_HD int64_t operator()(int64_t b) const { return table != nullptr ? table[b] : b * step; }
  bool is_identity() const { return table == nullptr && step == 1; }
  bool is_shared() const { return table == nullptr && step == 0; }
};

template <class T>
struct Stack {
  T* data = nullptr;
  int64_t count = 0;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t row_step = 0;
  int64_t col_step = 0;  // The leading dimension, in the column-major stacks that libraries take.
  int64_t matrix_step = 0;
  BatchMap map;

  static Stack RowMajor(T* data, int64_t count, int64_t rows, int64_t cols) {
    return {data, count, rows, cols, cols, 1, rows * cols, {}};
  }
  static Stack ColumnMajor(T* data, int64_t count, int64_t rows, int64_t cols) {
    return {data, count, rows, cols, 1, rows, rows * cols, {}};
  }

  LINALGD_HD T* Matrix(int64_t b) const { return data + (map(b) * matrix_step); }
  LINALGD_HD T& operator()(int64_t b, int64_t i = 0, int64_t j = 0) const {
    return Matrix(b)[(i * row_step) + (j * col_step)];
  }

  LINALGD_HD explicit operator bool() const { return data != nullptr; }
  bool empty() const { return count == 0 || rows == 0 || cols == 0; }

  Stack Transposed() const {
    return {data, count, cols, rows, col_step, row_step, matrix_step, map};
  }
  // The `height` x `width` block whose first entry is (i, j).
  Stack Block(int64_t i, int64_t j, int64_t height, int64_t width) const {
    T* first = data + (i * row_step) + (j * col_step);
    return {first, count, height, width, row_step, col_step, matrix_step, map};
  }
  Stack Rows(int64_t first, int64_t height) const { return Block(first, 0, height, cols); }
  Stack Cols(int64_t first, int64_t width) const { return Block(0, first, rows, width); }
  // This stack, which has no map, as seen from a batch of `batch` matrices.
  Stack Through(BatchMap through, int64_t batch) const {
    return {data, batch, rows, cols, row_step, col_step, matrix_step, through};
  }
};

// Whether 32 bits reach every entry of a matrix from its first.
template <class T>
bool HasShortSteps(const Stack<T>& a) {
  return (a.rows * a.row_step) + (a.cols * a.col_step) <= std::numeric_limits<int32_t>::max();
}

// One number for each matrix.
using Infos = Stack<int32_t>;

// The entries of a matrix that are read. The others count as zero, or as the mirror image.
struct Pattern {
  enum Diagonal : uint8_t { kStored, kReal, kOnes, kZeros };

  bool below = true;
  bool above = true;
  Diagonal diagonal = kStored;
  bool hermitian = false;

  static constexpr Pattern Triangle(bool upper, Diagonal diagonal = kStored) {
    return {!upper, upper, diagonal, false};
  }
  static constexpr Pattern Hermitian(bool upper) { return {!upper, upper, kReal, true}; }

  // Whether it uses what is stored at (i, j).
  template <class Index>
  LINALGD_HD bool Reads(Index i, Index j) const {
    return i == j ? diagonal <= kReal : (i > j ? below : above);
  }

  // What it has on the diagonal. `stored` may be anything if it is not read.
  template <class T>
  LINALGD_HD T OnDiagonal(T stored) const {
    if (diagonal == kStored) return stored;
    return diagonal == kReal ? T(Re(stored)) : T(diagonal == kOnes ? 1 : 0);
  }

  template <class T>
  LINALGD_HD T Read(const Stack<T>& a, int64_t b, int64_t i, int64_t j) const {
    if (i == j) return OnDiagonal(Reads(i, j) ? a(b, i, j) : T(0));
    if (Reads(i, j)) return a(b, i, j);
    return hermitian ? Conj(a(b, j, i)) : T(0);
  }
};

// Room for the eigenvectors of some neighbours among the ascending eigenvalues.
template <class T>
struct Subset {
  int64_t first = 0;
  Stack<T> vectors;
};

}  // namespace linalgd
