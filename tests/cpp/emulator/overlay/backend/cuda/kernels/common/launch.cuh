// Takes the place of the file of this name in src/.
#pragma once

#include <cmath>
#include <type_traits>

#include "tests/cpp/emulator/threads.h"

#define LINALGD_GRID_CONSTANT

namespace linalgd::cuda {

template <class... Parameters>
void Launch(Context& context, void (*kernel)(Parameters...), Grid grid,
            std::type_identity_t<Parameters>... arguments) {
  emulator::RunGrid(context, grid, [&] { kernel(arguments...); });
}

inline std::byte* DynamicShared() { return emulator::place.shared; }

template <class T>
T* Settled(T* address) {
  return address;
}

// With as large an error as the hardware's may have.
template <class R>
R EstimateInverseRoot(R x) {
  return R(1 + (sizeof(R) == sizeof(float) ? 0x1p-22 : 0x1p-20)) / std::sqrt(x);
}

}  // namespace linalgd::cuda
