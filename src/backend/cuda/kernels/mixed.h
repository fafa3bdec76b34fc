// The kernels for batches of mixed sizes, whose items lie one after another in their tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backend/blas_types.h"
#include "backend/cuda/context.h"
#include "backend/stack.h"
#include "core/problem.h"

namespace linalgd::cuda {

// A copy on the device.
template <class T>
T* NewTable(Context& context, std::span<const T> entries) {
  // A larger copy from memory that is not pinned may wait for all that is queued.
  constexpr int64_t kMostBytesAtOnce = 64 << 10;
  T* table = NewArray<T>(context, std::ssize(entries));
  InChunks(std::ssize(entries), kMostBytesAtOnce / sizeof(T), [&](int64_t first, int64_t count) {
    context.Upload(table + first, entries.data() + first, count * sizeof(T));
  });
  return table;
}

// One item of `solve` or `cholesky`, which is not empty. Its result lies as `b` does, or else as
// `a`.
struct PackedSystem {
  uint32_t a;  // The entries before it.
  uint32_t b;
  int32_t item;
  uint16_t order;
  uint16_t columns;  // Of `b`.
};

template <class T>
struct PackedArgs {
  std::span<const PackedSystem> systems;  // In host memory.
  int64_t order;                          // The most that any has.
  int64_t columns;
  T* a;
  T* b;
  T* out;
  int32_t* info;
  bool upper;
};

// As the `Strip` functions of direct.h, with each item at its own order and where it lies.
template <class T>
bool TryPackedSolve(Context& context, const PackedArgs<T>& args);
template <class T>
bool TryPackedCholesky(Context& context, const PackedArgs<T>& args);

// One item's matrix in a packed tensor.
struct ItemPlace {
  int64_t start;  // In bytes.
  int32_t rows;
  int32_t cols;
};

// One tensor of some items, and a dense stack in which each has the leading corner of a matrix.
struct Padded {
  MatrixSpec spec;
  int64_t count;
  std::byte* dense;
  std::byte* packed;
  const ItemPlace* places;
};

// What is to be left out of an output, and what proves that it had no part in the item's answer.
// An item without that proof gets a 1 among the `doubts`.
struct Trim {
  enum Margin : uint8_t { kAny, kZerosBelow, kZerosToTheRight };

  Margin margin = kAny;
  // If present, the filling's columns, or a vector's entries, begin here and not at the end.
  const int32_t* gaps = nullptr;
  int32_t* doubts = nullptr;
};

// Fills the stack with the items and zeros, and with ones on the rest of its diagonal if asked.
void Embed(Context& context, const Padded& operand, bool identity);
void Extract(Context& context, const Padded& output, const Trim& trim);
// The `gaps` for ascending eigenvalues, among which those of the filling are the last zeros.
const int32_t* FindGaps(Context& context, const Padded& values, const Padded& info,
                        int32_t* doubts);
// Sets all `doubts`: to 1 where `info` names a row of the filling, or else says that an iteration
// gave up.
void VetInfo(Context& context, const Padded& a, const Padded& info, bool iterates, int32_t* doubts);

}  // namespace linalgd::cuda
