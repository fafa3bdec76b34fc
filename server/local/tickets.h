// A ticket lets a caller who has passed authentication use the local socket. It is a tenant's key
// with a signature, so the server keeps nothing for each.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/secrets.h"

namespace linalgd {

// Thread-safe.
class Tickets {
 public:
  std::string Issue(std::string_view key);
  // The key in it, unless it has expired or is not ours.
  std::optional<std::string_view> Read(std::string_view ticket);

 private:
  // The current one, and the one before it.
  std::array<std::string, 2> Secrets();

  std::mutex mutex_;  // Guards these two.
  std::array<std::string, 2> secrets_ = {NewSecret(), NewSecret()};
  Time made_ = Now();
};

}  // namespace linalgd
