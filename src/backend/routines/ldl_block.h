// The blocks of the D in L D L^H, or in L D L^T.
#pragma once

#include "backend/scalar.h"

namespace linalgd::routines {

// The entry across the diagonal.
struct Mirror {
  bool symmetric;

  template <class T>
  LINALGD_HD T operator()(T entry) const {
    return symmetric ? entry : Conj(entry);
  }
};

// A block of order 2. Its entry below the diagonal is its largest, and so all else is divided by
// that, lest the determinant overflow.
template <class T>
class Block {
 public:
  LINALGD_HD Block(T first, T below, T second, Mirror mirror)
      : above_(mirror(below)), below_(below), first_(first / above_), second_(second / below_) {}

  LINALGD_HD T determinant() const { return (first_ * second_) - T(1); }

  // Overwrites (x, y) with the block's inverse times it.
  LINALGD_HD void Solve(T& x, T& y) const {
    const T top = x / above_;
    const T bottom = y / below_;
    x = ((second_ * top) - bottom) / determinant();
    y = ((first_ * bottom) - top) / determinant();
  }

 private:
  T above_;
  T below_;
  T first_;
  T second_;
};

}  // namespace linalgd::routines
