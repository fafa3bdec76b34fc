// From a part of a call to its request, whichever carrier takes it.
#pragma once

#include "client/cpp/parts.h"
#include "wire/reply.h"

namespace linalgd::detail {

// The steps, the types and shapes, and what is fetched and kept. It has no elements and no handles.
v1::ComputeRequest Encode(const Program& program, const Part& part);

// Gives the bindings to a request from Encode(), or to a `rerun` of one. Returns the elements that
// must follow in chunks, which are none if they go `in_message`.
std::vector<wire::Streamed> Bind(const Call& call, const Part& part, bool in_message,
                                 v1::ComputeRequest& request);

}  // namespace linalgd::detail
