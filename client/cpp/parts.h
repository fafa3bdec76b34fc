// Cuts a program's batch into parts. It does no I/O.
#pragma once

#include <optional>

#include "client/cpp/program.h"

namespace linalgd::detail {

// A slice of a batch that is sent, and retried, as a call of its own. It is contiguous in every
// tensor, and each tensor keeps its rank, on which the meaning of a vector or of an axis depends.
struct Part {
  // One number for each axis of the batch, and none if the call is not cut.
  Shape origin;
  Shape extents;

  TensorSpec SpecOf(const Slot& slot) const;
  // The number of its first element in the slot's whole tensor.
  int64_t StartIn(const Slot& slot) const;
};

struct Size {
  int64_t sent = 0;      // Bytes of operands.
  int64_t returned = 0;  // Bytes of outputs and of `info`, at most.
  int64_t memory = 0;    // Bytes on the server, at most.
  int64_t matrices = 0;

  int64_t traffic() const { return sent + returned; }
};

Size Measure(const Program& program, const Part& part);

class Parts {
 public:
  Parts(const Program& program, Shape batch, const v1::Limits& limits);

  // Not thread-safe.
  std::optional<Part> Next();
  bool is_cut() const { return most_ < Product(batch_); }
  // How many parts there are, roughly, or how many the server has room for if that is fewer.
  int64_t useful_lanes() const { return useful_lanes_; }

 private:
  // The longest part that starts at entry `begin` of the batch and has at most `most` entries.
  Part At(int64_t begin, int64_t most) const;

  const Shape batch_;
  int64_t most_;
  int64_t useful_lanes_ = 1;
  std::optional<int64_t> next_ = 0;
};

}  // namespace linalgd::detail
