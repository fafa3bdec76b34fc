// The ways in which a reduction joins two values.
#pragma once

#include "backend/scalar.h"

namespace linalgd {

struct Plus {
  template <class V>
  LINALGD_HD V operator()(V a, V b) const {
    return a + b;
  }
};

struct Times {
  template <class V>
  LINALGD_HD V operator()(V a, V b) const {
    return a * b;
  }
};

struct Larger {
  template <class V>
  LINALGD_HD V operator()(V a, V b) const {
    return a < b ? b : a;
  }
};

// The better pivot is the greater: the larger one, or else the one that comes first.
template <class R>
struct Candidate {
  R magnitude;
  int row;

  LINALGD_HD bool operator<(const Candidate& other) const {
    return magnitude < other.magnitude || (magnitude == other.magnitude && row > other.row);
  }
};

}  // namespace linalgd
