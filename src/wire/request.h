// One call: a program, and its bindings, which say where each value's elements lie.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wire/program.h"

namespace linalgd::wire {

inline constexpr size_t kShortestKey = 16;
inline constexpr size_t kLongestKey = 64;

enum class Source : uint8_t { kMessage, kChunks, kShared, kHandle, kComputed };

// A place in a client's buffer.
struct Shared {
  std::string buffer;
  int64_t offset = 0;
};

struct Binding {
  Source source = Source::kComputed;
  const v1::Tensor* message = nullptr;  // Of an input, in the request, which must outlive it.
  std::optional<Shared> shared;         // Where the value lies, if that is in a client's buffer.
  // For one that lies in the server's memory, and comes from or goes to such a buffer.
  std::optional<Shared> copied_from;
  std::optional<Shared> copied_to;
};

struct Request {
  std::shared_ptr<const Program> program;
  std::vector<Binding> bindings;  // For each of its values.
  bool has_reply_to = false;
  bool reply_in_values = false;
  bool verify = false;
  bool on_device = false;  // What it keeps needs no copy on the host.
  std::optional<double> ttl_seconds;
  std::string key;
};

// These check everything, allocate no tensor, and throw Error.
Request Decode(const v1::ComputeRequest& message, Form form, const Lookup& lookup);
// For a message with `rerun`, which names `program`.
Request DecodeRerun(const v1::ComputeRequest& message, std::shared_ptr<const Program> program,
                    Form form, const Lookup& lookup);

}  // namespace linalgd::wire
