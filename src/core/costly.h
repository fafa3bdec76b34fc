#pragma once

#include "core/functions.h"

namespace linalgd {

// The functions of a map that take many instructions and registers.
constexpr bool IsCostly(Function function) {
  return (function >= Function::kFloorDivide && function <= Function::kPow) ||
         (function >= Function::kNextafter && function <= Function::kAtanh);
}

}  // namespace linalgd
