// One CPU thread, as a Device for the routines.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "backend/checks/exam.h"
#include "backend/cpu/lapack.h"

namespace linalgd::cpu {

class Device {
 public:
  static constexpr bool kFactorsSingularMatrices = true;
  static constexpr bool kHasLapacksEigensolvers = true;

  template <class T>
  using Primitives = Lapack<T>;

  // Beyond `most_scratch_bytes`, Allocate() throws std::bad_alloc.
  Device(bool dirty_scratch, int64_t most_scratch_bytes)
      : dirty_scratch_(dirty_scratch), scratch_left_(most_scratch_bytes) {}

  void Distrust() { untrusted = true; }
  static std::vector<checks::Verdict> Examine(const checks::Exam& exam);
  bool untrusted = false;

  std::byte* Allocate(int64_t bytes) {
    if (bytes > scratch_left_) throw std::bad_alloc();
    scratch_left_ -= bytes;
    std::byte* memory =
        scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
    if (dirty_scratch_) std::memset(memory, 0xff, bytes);
    return memory;
  }

  static void Download(void* to, const void* from, size_t bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  static void Upload(void* to, const void* from, size_t bytes) { Download(to, from, bytes); }

  template <class Visit>
  static void ForEach(int64_t count, int64_t rows, int64_t cols, Visit visit) {
    // Strips keep both sides of a transposing copy in the cache.
    constexpr int64_t kStrip = 256;
    if (rows == 0 || cols == 0) return;
    for (int64_t b = 0; b < count; ++b) {
      for (int64_t top = 0; top < rows; top += kStrip) {
        const int64_t bottom = std::min(rows, top + kStrip);
        for (int64_t j = 0; j < cols; ++j) {
          for (int64_t i = top; i < bottom; ++i) visit(b, i, j);
        }
      }
    }
  }

  template <class Wanted, class Visit>
  static void ForEachIf(int64_t count, int64_t length, Wanted wanted, Visit visit) {
    for (int64_t b = 0; b < count; ++b) {
      for (int64_t k = 0, end = length > 0 && wanted(b) ? length : 0; k < end; ++k) visit(b, k);
    }
  }

  template <class V, class Read, class Write>
  static void Move(int64_t count, int64_t rows, int64_t cols, bool /*crosswise*/, Read read,
                   Write write) {
    ForEach(count, rows, cols,
            [&](int64_t b, int64_t i, int64_t j) { write(b, i, j, read(b, i, j)); });
  }

  template <class V, class Term, class Join, class Finish>
  static void Reduce(int64_t count, int64_t length, V start, Term term, Join join, Finish finish) {
    // Two levels, so that the rounding error of a long sum grows slowly.
    constexpr int64_t kRun = 1024;
    for (int64_t b = 0; b < count; ++b) {
      V total = start;
      InChunks(length, kRun, [&](int64_t first, int64_t run) {
        V part = start;
        for (int64_t k = first; k < first + run; ++k) part = join(part, term(b, k));
        total = join(total, part);
      });
      finish(b, total);
    }
  }

 private:
  bool dirty_scratch_;
  int64_t scratch_left_;
  std::vector<std::unique_ptr<std::byte[]>> scratch_;
};

}  // namespace linalgd::cpu
