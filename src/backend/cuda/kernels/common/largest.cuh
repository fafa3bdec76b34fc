#pragma once

#include <limits>

#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/joins.h"

namespace linalgd::cuda {

// Finds the largest part of any entry, from the leading 32 bits alone. NaN counts as infinite.
template <class T>
struct Largest {
  unsigned key = 0;

  __device__ T See(T x) {
    // A denormal number may have nothing but zeros there.
    const auto key_of = [](Real<T> part) { return Key(part) | min(RestOfKey(part), 1U); };
    key = max(key, kIsComplex<T> ? max(key_of(Re(x)), key_of(Im(x))) : key_of(Re(x)));
    return x;
  }
  __device__ Largest With(Largest other) const { return {max(key, other.key)}; }

  __device__ Real<T> value() const {
    const unsigned bits = min(key, Key(std::numeric_limits<Real<T>>::infinity()));
    return sizeof(Real<T>) == sizeof(float) ? __uint_as_float(bits) : __hiloint2double(bits, 0);
  }
  // The value over a team, which it syncs.
  template <class Team>
  __device__ Real<T> Of(Team& team) const {
    return Largest{team.Join(key, Larger())}.value();
  }
};

}  // namespace linalgd::cuda
