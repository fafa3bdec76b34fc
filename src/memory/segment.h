#pragma once

#include <cstddef>
#include <cstdint>

#include "base/descriptor.h"
#include "memory/mapping.h"

namespace linalgd {

// Workers map inputs without the right to write, so the two never share a segment of ours.
// A guest is a client's own buffer.
enum class Use : uint8_t { kInput, kOutput, kGuest };

// Memory without a name that the server shares with its workers. Its size is sealed, so no worker
// can take pages from under the server.
class Segment {
 public:
  // Throws std::system_error.
  Segment(int64_t size, Use use);
  // A client's memfd, which must be such that nothing that the client does to it later can make an
  // access fault. Throws Error.
  explicit Segment(Descriptor guest);

  uint64_t id() const { return id_; }  // Never 0, and never used again.
  Use use() const { return use_; }
  int descriptor() const { return file_.get(); }
  std::byte* data() const { return mapping_.bytes().data(); }
  int64_t size() const { return std::ssize(mapping_.bytes()); }

 private:
  uint64_t id_;
  Use use_;
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace linalgd
