#pragma once

#include <absl/strings/cord.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "wire/receive.h"

namespace linalgd::detail {

// Takes the bytes of one reply.
class Receiver {
 public:
  void Await(std::string_view name, std::span<std::byte> place) { missing_.emplace(name, place); }

  // Returns false for bytes that were not awaited.
  bool Take(const std::string& name, const absl::Cord& bytes) {
    const auto found = missing_.find(name);
    if (found == missing_.end() || bytes.size() > found->second.size()) return false;
    wire::CopyCord(bytes, found->second.data());
    found->second = found->second.subspan(bytes.size());
    return true;
  }

  bool whole() const {
    return std::ranges::all_of(missing_, [](const auto& entry) { return entry.second.empty(); });
  }

 private:
  std::map<std::string, std::span<std::byte>, std::less<>> missing_;
};

}  // namespace linalgd::detail
