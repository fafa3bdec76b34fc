// From a ComputeRequest to plans. Fields are matched to operands and options by their names, so a
// new operation needs no code here.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "linalgd/v1/compute.pb.h"
#include "ops/plan.h"
#include "wire/fields.h"

namespace linalgd::wire {

inline constexpr int kMostSteps = 1024;
inline constexpr size_t kShortestKey = 16;
inline constexpr size_t kLongestKey = 64;

// The operations that have no descriptor, since they compute nothing themselves.
inline constexpr auto kMovingOperations =
    std::to_array<std::string_view>({"upload", "download", "pipeline"});

enum class Form : uint8_t {
  kWhole,
  kStreamHeader,  // Operands that have only a dtype and a shape follow in chunks.
};

enum class Source : uint8_t { kMessage, kChunks, kShared, kHandle, kComputed };

// The elements of one tensor, whichever steps use them and in whatever shapes.
struct Value {
  std::string name;  // As a chunk names it.
  Source source = Source::kComputed;
  DType dtype = DType::kNone;
  int64_t bytes = 0;
  const v1::Tensor* message = nullptr;  // Of an operand, in the request, which must outlive it.

  struct Shared {
    std::string buffer;
    int64_t offset = 0;
  };
  std::optional<Shared> shared;  // Its place, if that is in a client's buffer.

  int readers = 0;
  bool fetched = false;  // It reaches the reply, or, as an `info`, may do so.
  bool kept = false;
  int heir_of = -1;  // An earlier value that nothing reads any more, whose place it takes.

  // It only passes from one computation to others.
  bool is_intermediate() const { return source == Source::kComputed && !fetched && !kept; }
};

struct Computation {
  Plan plan;
  PerTensor<int> values{};  // For each of the plan's tensors; -1 for one that is absent.
};

struct Output {
  std::string_view name;
  TensorSpec spec;
  int value = 0;
  bool fetched = false;
  bool kept = false;
};

struct Step {
  int computation = -1;  // None for `upload` and `download`, whose output is their operand.
  std::vector<Output> outputs;
};

// A single operation is one step.
struct Request {
  std::string_view operation;
  std::vector<Step> steps;
  std::vector<Computation> computations;  // The steps', and conversions of their operands.
  std::vector<Value> values;
  bool reply_in_values = false;
  bool verify = false;
  std::optional<double> ttl_seconds;
  std::string key;

  bool is_pipeline() const { return operation == "pipeline"; }
  // How chunks, `keep` and `fetch` name a tensor of a step.
  std::string NameOf(size_t step, std::string_view tensor) const;
  // Null if the step has none.
  const Computation* ComputationOf(size_t step) const;
  int64_t kept_count() const;
  // For a message: "solve of float64 (8, 3, 3) (3)".
  std::string Describe() const;
};

// Gives the type and shape behind an operand that is a handle, or throws Error.
using Lookup = std::function<TensorSpec(const v1::Tensor&)>;

// Checks everything, and allocates no tensor. Throws Error.
Request Decode(const v1::ComputeRequest& message, Form form, const Lookup& lookup);

}  // namespace linalgd::wire
