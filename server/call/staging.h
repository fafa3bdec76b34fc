// What a call needs because some of its values lie on a GPU, where the server cannot reach them: a
// GPU to run on, slabs for what it keeps there, and transfers before and after its own steps.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memory/device_arena.h"
#include "schedule/call.h"
#include "server/call/borrowed.h"
#include "wire/request.h"

namespace linalgd {

// For a client's buffer on a GPU that takes none now, or that no worker can map.
Error UnreachableBuffer(std::string_view gpu);

class Staging {
 public:
  // That of a call that lies wholly on the host.
  Staging() = default;
  // Puts the slabs among the places of `borrowed`, and takes over those of its copies that need a
  // worker. Throws Error.
  Staging(const wire::Request& request, Borrowed& borrowed, DeviceArena& slabs,
          const QuotaPtr& quota);

  // Whether a transfer writes the value, which then needs a place that workers may write.
  bool Fills(size_t value) const { return in_.contains(value) || fetches_.contains(value); }
  // A value that lies on the GPU and travels in messages has a twin on the host for that.
  bool HasTwin(size_t value) const { return twins_.contains(value); }
  Placement& TwinOf(size_t value) { return twins_.at(value); }
  const Placement& TwinOf(size_t value) const { return twins_.at(value); }

  // Puts the transfers around the call's own steps, and ties it to its GPU.
  void Surround(const wire::Program& program, std::span<const Placement> places, Call& call) const;
  // How many of those steps wait for a stream, when `waiting` of its own do, of `own`.
  size_t CountUnsupplied(size_t waiting, size_t own) const;

  // Why the call has no answer, if memory that it used on a GPU has been lost.
  std::optional<Error> WhyLost(const wire::Program& program,
                               std::span<const Placement> places) const;
  // Where its tensors were to stay, and the bytes of slabs that it wanted there in vain.
  const std::string& gpu() const { return gpu_; }
  int64_t homeless_bytes() const { return homeless_bytes_; }

 private:
  using Others = std::map<size_t, Placement>;  // By value.

  void FollowOperands(Borrowed& borrowed, const DeviceArena& slabs);
  void TakeSlabs(const wire::Program& program, Borrowed& borrowed, DeviceArena& slabs,
                 const QuotaPtr& quota);

  std::string gpu_;
  bool is_tied_ = false;  // To that GPU.
  int64_t homeless_bytes_ = 0;
  // The other end of each transfer, which is empty for the value's twin.
  Others fetches_;  // Handles on other GPUs, which come through the host.
  Others in_;
  Others out_;
  Others twins_;
};

}  // namespace linalgd
