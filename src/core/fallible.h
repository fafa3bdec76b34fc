#pragma once

#include "core/problem.h"

namespace linalgd {

// The others let NaN and Inf through, so their `info` is all zeros.
constexpr bool CanFail(Op op) {
  return op != Op::kMatmul && op != Op::kAdd && op != Op::kSum && op != Op::kConvert;
}

}  // namespace linalgd
