// The memory that a request's tensors need.
#pragma once

#include <memory>
#include <string>

#include "memory/layout.h"
#include "wire/request.h"

namespace linalgd {

Use UseOf(const wire::Value& value);

// What the call holds while it runs, with a slot for each value. What passes between the steps of a
// pipeline has a place too: a CPU needs it, and so does a GPU that is short of memory.
Layout LayoutOf(const wire::Request& request);

// What stays resident after it, which is not in the layout.
int64_t KeptBytes(const wire::Request& request);

// Null unless a copy on the device is worth keeping.
std::shared_ptr<Mirror> MirrorFor(const wire::Value& value);

// For a message: "`a` of shape (2, 3)".
std::string LargestTensor(const wire::Request& request);

}  // namespace linalgd
