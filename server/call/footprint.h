// The memory that a request needs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "memory/layout.h"
#include "server/call/staging.h"
#include "wire/request.h"

namespace linalgd {

// What the call holds while it runs, and what stays resident after it. What passes between the
// steps of a pipeline has a place too: a CPU needs it, and so does a GPU that is short of memory.
struct Footprint {
  Footprint() = default;
  // `places` has those of the values that lie in a client's buffer, a handle or a GPU's slab.
  Footprint(const wire::Request& request, std::span<const Placement> places,
            const Staging& staging);

  // Fills in the `places` of the values that the reservation is for, and their twins.
  void Place(const wire::Request& request, const Reservation& reservation,
             std::vector<Placement>& places, Staging& staging) const;

  Layout layout;  // With a slot for each value.
  Need need;
};

// What describes the call on the heap. 0 for so little that --max-calls is bound enough.
int64_t PlanBytes(const wire::Program& program);

// For a message: "`a` of shape (2, 3)".
std::string LargestTensor(const wire::Program& program);

}  // namespace linalgd
