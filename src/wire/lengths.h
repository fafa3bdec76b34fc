#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstdint>

namespace linalgd::wire {

// What a message may hold besides the `data` and `values` of its tensors. A message that is no
// larger than this needs no check.
inline constexpr int64_t kMostFramingBytes = 16 << 10;

inline constexpr int kMostCallsInAMessage = 128;  // Of ComputeMany.

// Looks through a message before it is parsed, since a list of small numbers or of unknown fields
// takes many times its size in memory. Returns how many steps it has, or needs for the outputs that
// it names, or throws Error.
int CheckLengths(const google::protobuf::Descriptor& type,
                 google::protobuf::io::ZeroCopyInputStream& bytes);

}  // namespace linalgd::wire
