// The matrix of an LU in shared memory, and a warp's strip of it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cuda/kernels/block/strips/strip.cuh"

namespace linalgd::cuda {

// The entries of L under the diagonal, within a strip's own pivot rows.
template <class T>
struct Corner {
  static constexpr int kWidth = kStripWidth<T>;
  static constexpr int kPack = Pack<T>::kSize;

  Pack<T> packs[kWidth * (kWidth - 1) / 2 / kPack];

  __device__ T& operator()(int i, int j) {
    const int entry = (i * (i - 1) / 2) + j;
    return packs[entry / kPack].at[entry % kPack];
  }
};

// A matrix, with the record of its elimination. Rows stay where they were loaded.
template <class T, int kSlots>
struct Sheet {
  static constexpr int kRows = kSlots * kWarp;
  static constexpr int kWidth = kStripWidth<T>;

  struct alignas(16) Record {
    Corner<T> corners[kRows / kWidth];
    T lines[kWidth][kWidth];  // The pivot rows of the strip in hand, each from its pivot on.
    int starts[kRows];        // The bytes before the row at each place of the factors.
    uint8_t places[kRows];    // The place of each row.
    uint8_t pivots[kRows];    // LAPACK's, from 0.
    uint8_t chosen[kRows / kWidth][kWarp];  // A bit for each slot with a pivot of the strip.
    int info;
  };

  Record* record;
  T* data;
  int rows;
  int cols;  // With the right-hand sides.
  int step;

  __device__ T* Row(int i) const { return data + (i * step); }
  // A place beyond the matrix has its last row.
  __device__ T* RowAt(int place) const {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(data) + record->starts[place]);
  }
};

// A warp's strip of a sheet.
template <class T, int kSlots>
struct HeldStrip {
  static constexpr int kWidth = kStripWidth<T>;
  static constexpr int kPack = Pack<T>::kSize;

  StripRow<T> rows[kSlots];
  T* homes[kSlots];  // A slot beyond the matrix reads the last row, and never writes.

  __device__ explicit HeldStrip(const Sheet<T, kSlots>& sheet) : rows() {
#pragma unroll
    for (int r = 0; r < kSlots; ++r) homes[r] = sheet.Row(min(RowOf(r), sheet.rows - 1));
  }

  __device__ static int RowOf(int slot) { return (slot * kWarp) + LaneOfThread(); }

  // From the first kColumns, subtracts the sheet's strip at column `first` times the rows `tops`.
  template <int kColumns>
  __device__ void Subtract(int first, T* const (&tops)[kWidth]) {
#pragma unroll
    for (int p = 0; p < kWidth; p += kPack) {
      Pack<T> factors[kSlots];
#pragma unroll
      for (int r = 0; r < kSlots; ++r) factors[r] = PackAt(homes[r] + first + p);
#pragma unroll
      for (int k = 0; k < kPack; ++k) {
        StripRow<T> top;
        top.Read(tops[p + k], kColumns);
#pragma unroll
        for (int j = 0; j < kColumns; ++j) {
#pragma unroll
          for (int r = 0; r < kSlots; ++r)
            rows[r][j] = MinusProduct(rows[r][j], factors[r].at[k], top[j]);
        }
      }
    }
  }
};

}  // namespace linalgd::cuda
