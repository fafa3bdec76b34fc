// How many registers and warps a kernel of strips gets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/block/strips/strip.cuh"
#include "backend/cuda/kernels/block/team/team.cuh"

namespace linalgd::cuda {

// The slots of the tallest strip that registers hold.
template <class T>
inline constexpr int kMostSlots = sizeof(T) < 16 ? 8 : 4;

// The 32-bit words of a strip in each lane.
template <class T, int kSlots>
inline constexpr int kStripWords = kSlots * kStripWidth<T> * sizeof(T) / 4;

// Shared memory limits the matrices on a multiprocessor, and they share the warps for which it has
// registers. Returns false, having done nothing, if not even one fits.
template <int kRegisters, class... Parameters>
bool LaunchStrips(Context& context, void (*kernel)(Parameters...), int64_t count, int64_t strips,
                  int64_t bytes, std::type_identity_t<Parameters>... arguments) {
  // Each of four schedulers has 512 registers for each lane.
  constexpr int64_t kResidentWarps = int64_t{4} * (512 / kRegisters);
  // The system takes this of each block's shared memory.
  constexpr int64_t kReservedBytes = 1024;
  // More would only slow the one warp for which the others wait.
  constexpr int64_t kMostWarps = 8;
  static_assert(kMostWarps <= kResidentWarps && kMostWarps <= kMostTeamWarps);
  if (bytes > context.shared_bytes()) return false;
  const int64_t blocks = (context.shared_bytes() + kReservedBytes) / (bytes + kReservedBytes);
  const int64_t share = (kResidentWarps + (blocks / 2)) / blocks;
  const int warps = Narrow(std::clamp<int64_t>(std::min(share, strips), 1, kMostWarps));
  Launch(context, kernel, {count, warps * kWarp, Narrow(bytes)}, arguments...);
  return true;
}

}  // namespace linalgd::cuda
