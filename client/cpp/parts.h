// Cuts a call into parts that travel, and are retried, on their own. It does no I/O.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "client/cpp/prepare.h"
#include "linalgd/v1/admin.pb.h"
#include "ops/plan.h"

namespace linalgd::detail {

struct Part {
  int64_t begin = 0;  // Its first matrix in the whole batch.
  Piece piece;
  v1::ComputeRequest header;  // With the operands' types and shapes.
};

class Parts {
 public:
  // Promotes and checks the operands. Throws std::invalid_argument.
  Parts(const Request& request, bool verify);

  void FitTo(const v1::Limits& limits);
  // Not thread-safe.
  std::optional<Part> Next();

  const Plan& plan() const { return plan_; }
  const Tensor& operand(int index) const { return operands_.at(index); }
  bool is_cut() const { return most_ < problem_.batch.count(); }
  int64_t part_bytes() const { return part_bytes_; }
  // How many parts there are, roughly, or how many the server has room for if that is fewer.
  int64_t useful_lanes() const { return useful_lanes_; }

 private:
  v1::ComputeRequest header_;
  std::array<Tensor, kMaxOperands> operands_;
  Plan plan_;
  Problem problem_;  // With every axis of the batch, so that a piece has a shape that can be sent.
  int64_t most_ = 0;
  int64_t part_bytes_ = 0;
  int64_t useful_lanes_ = 1;
  std::optional<int64_t> next_ = 0;
};

}  // namespace linalgd::detail
