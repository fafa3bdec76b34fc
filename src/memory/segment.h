#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "memory/mapping.h"

namespace linalgd {

// Workers map inputs without the right to write, so the two never share a segment of ours.
// A guest is a client's own buffer.
enum class Use : uint8_t { kInput, kOutput, kGuest };

// Memory without a name that the server shares with its workers. On the host its size is sealed, so
// no worker can take pages from under the server. On a GPU the server cannot reach it, and only
// holds the descriptor that keeps it alive.
class Segment {
 public:
  // Throws std::system_error.
  Segment(int64_t size, Use use);
  // A client's memfd, which must be such that nothing that the client does to it later can make an
  // access fault. Throws Error.
  explicit Segment(Descriptor guest);
  // On the GPU with this UUID. Unless it is a guest, the first worker that needs it makes it.
  Segment(std::string gpu, int64_t size, Descriptor guest = {});

  uint64_t id() const { return id_; }  // Never 0, and never used again.
  Use use() const { return use_; }
  int descriptor() const { return file_.get(); }  // -1 until it has been made.
  std::byte* data() const { return mapping_ ? mapping_->bytes().data() : nullptr; }
  int64_t size() const { return size_; }

  const std::string& gpu() const { return gpu_; }  // Empty on the host.
  bool on_device() const { return !gpu_.empty(); }
  // A worker has made it. Only the engine calls this, and descriptor().
  void Hold(Descriptor made) { file_ = std::move(made); }
  // No worker can reach it, or its bytes cannot be trusted. These two are thread-safe.
  void Lose() { lost_ = true; }
  bool is_lost() const { return lost_; }

 private:
  uint64_t id_;
  Use use_;
  Descriptor file_;
  int64_t size_;
  std::optional<Mapping> mapping_;
  std::string gpu_;
  std::atomic<bool> lost_ = false;
};

}  // namespace linalgd
