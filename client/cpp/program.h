// Every call is a program with bindings, be it an operation, an upload, a download or a pipeline.
#pragma once

#include <string>
#include <vector>

#include "core/shape.h"
#include "linalgd/client.h"

namespace linalgd::detail {

// One tensor of a step: an operand, an output or its `info`.
struct Slot {
  enum Kind : uint8_t { kSent, kHandle, kEarlier, kOutput, kInfo };

  Kind kind = kSent;
  int step = 0;
  std::string_view name;
  TensorSpec spec;
  int batch_axes = 0;  // How many of its first axes are the last ones of the batch.
  int earlier = -1;    // For kEarlier, the slot that it reads.
  // An operand has these only in `upload` and `download`, where it is the output too.
  bool fetched = false;
  bool kept = false;
};

struct Program {
  std::vector<v1::ComputeRequest> steps;
  std::vector<Slot> slots;  // In the order of the steps, and of their operands' field numbers.
  bool is_pipeline = false;
  int added_steps = 0;  // The first steps, which are not the caller's.

  // As chunks, `keep` and `fetch` name it.
  std::string NameOf(const Slot& slot) const;
};

// The functions that make or change a call throw std::invalid_argument.
struct Call {
  Program program;
  std::vector<Tensor> bindings;  // For each slot: the caller's tensor, if it is an operand.
  uint64_t pipeline = 0;         // The number of the Pipeline that it comes from, if any.

  // Checks an operation as the server will, and appends it with its operands promoted.
  void Add(const Request& request);
  // A `download` of a resident tensor, or an `upload` of any other.
  void AddMove(const Tensor& tensor);
  // The slot of an output of this pipeline.
  int SlotOf(const Tensor& output) const;
  // Settles which outputs are kept and which come back.
  void ChooseOutputs(const RunOptions& options);

 private:
  Slot OperandSlot(std::string_view name, const Tensor& tensor, v1::DType dtype) const;
};

}  // namespace linalgd::detail
