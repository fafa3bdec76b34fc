// What a call computes, without its elements: steps, shapes and types. Fields are matched to
// operands and options by their names, so a new operation needs no code here.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "linalgd/v1/compute.pb.h"
#include "ops/plan.h"
#include "wire/fields.h"

namespace linalgd::wire {

inline constexpr int kMostSteps = 16384;

// The operations that have no descriptor, since they compute nothing themselves.
inline constexpr auto kMovingOperations =
    std::to_array<std::string_view>({"upload", "download", "pipeline"});

enum class Form : uint8_t {
  kOneMessage,
  kStreamHeader,  // Operands that have only a dtype and a shape follow in chunks.
};

enum class Origin : uint8_t { kCaller, kHandle, kComputed };

// The elements of one tensor, whichever steps use them and in whatever shapes.
struct Value {
  std::string name;  // As a chunk names it.
  Origin origin = Origin::kComputed;
  DType dtype = DType::kNone;
  int64_t bytes = 0;

  int readers = 0;
  bool fetched = false;  // It reaches the reply, or, as an `info`, may do so.
  bool kept = false;
  int heir_of = -1;  // An earlier value that nothing reads any more, whose place it takes.

  // It only passes from one computation to others.
  bool is_intermediate() const { return origin == Origin::kComputed && !fetched && !kept; }
};

// A value that each call of the program must bring or name.
struct Input {
  int value = 0;
  int step = 0;
  std::string_view name;  // In its step.
  TensorSpec spec;        // For a handle, its tensor's own.
};

struct Computation {
  Plan plan;
  PerTensor<int> values{};  // For each of the plan's tensors; -1 for one that is absent.
  int step = 0;
};

struct Output {
  std::string_view name;
  TensorSpec spec;
  int value = 0;
  bool fetched = false;
  bool kept = false;
};

struct Step {
  std::string_view operation;
  int computation = -1;  // None for `upload` and `download`, whose output is their operand.
  std::vector<Output> outputs;
};

// A single operation is one step.
struct Program {
  std::string_view operation;
  std::vector<Step> steps;
  std::vector<Computation> computations;  // The steps', and conversions of their operands.
  std::vector<Value> values;
  std::vector<Input> inputs;

  bool is_pipeline() const { return operation == "pipeline"; }
  // How chunks, `keep` and `fetch` name a tensor of a step.
  std::string NameOf(size_t step, std::string_view tensor) const;
  // Null if the step has none.
  const Computation* ComputationOf(size_t step) const;
  int64_t kept_count() const;
  // An upper bound on what it takes in memory, with one call's records of its steps.
  int64_t heap_bytes() const;
  // For a message: "solve of float64 (8, 3, 3) (3)".
  std::string Describe() const;
};

// Gives the type and shape behind an operand that is a handle, or throws Error.
using Lookup = std::function<TensorSpec(const v1::Tensor&)>;

// Allocates no tensor. `tensors` gets the message of each input. Throws Error.
Program Compile(const v1::ComputeRequest& message, Form form, const Lookup& lookup,
                std::vector<const v1::Tensor*>& tensors);

// Bytes that two messages share only if they have the same program.
std::string CanonicalForm(const v1::ComputeRequest& message, const Program& program);

// Puts a pipeline's step before the text of what `body` throws, and in its field.
template <class Body>
void WithinStep(int step, Body body) {
  try {
    body();
  } catch (const Error& error) {
    throw Error(error.reason(), Cat("pipeline: step ", step, ": ", error.what()), step);
  }
}

}  // namespace linalgd::wire
