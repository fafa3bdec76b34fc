// Lays out a team's vectors and matrices. The host runs the same requests to learn their size.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cuda/kernels/block/team/views.cuh"

namespace linalgd::cuda {

enum class Placing : uint8_t {
  kCount,   // Only adds up.
  kShared,  // All in shared memory, which lets the compiler use that memory's own instructions.
  kSpill,   // A matrix that does not fit goes to device memory.
};

// The teams of a warp have their entries interleaved as their lanes are. So when each team's lanes
// walk along a row or a column, they all meet different banks, wherever each team is.
template <Placing kPlacing>
struct Room {
  std::byte* shared = nullptr;
  std::byte* device = nullptr;
  int slot = 0;
  int ways = 1;
  bool of_block = false;
  int64_t capacity = 0;
  int64_t shared_bytes = 0;
  int64_t device_bytes = 0;

  // Vectors must be asked for before matrices.
  template <class T>
  LINALGD_HD void Place(Vec<T>& vector, int64_t length) {
    vector = {Take<T>(shared, shared_bytes, length), ways};
  }

  template <class T>
  LINALGD_HD void Place(Mat<T>& matrix, int64_t rows, int64_t cols) {
    const int64_t stride = rows | 1;  // Odd, so that a row is spread over the banks too.
    const bool spills =
        kPlacing != Placing::kShared && shared_bytes + BytesOf<T>(stride * cols) > capacity;
    T* data = spills ? Take<T>(device, device_bytes, stride * cols)
                     : Take<T>(shared, shared_bytes, stride * cols);
    matrix = {data, static_cast<int>(rows),          static_cast<int>(cols),
              ways, static_cast<int>(stride) * ways, spills};
  }

  LINALGD_HD bool fits() const { return device_bytes == 0 && shared_bytes <= capacity; }

 private:
  template <class T>
  LINALGD_HD int64_t BytesOf(int64_t length) const {
    return ((length * ways * int64_t{sizeof(T)}) + 15) & ~int64_t{15};
  }

  template <class T>
  LINALGD_HD T* Take(std::byte* base, int64_t& used, int64_t length) const {
    const int64_t offset = used;
    used += BytesOf<T>(length);
    return kPlacing == Placing::kCount ? nullptr : reinterpret_cast<T*>(base + offset) + slot;
  }
};

}  // namespace linalgd::cuda
