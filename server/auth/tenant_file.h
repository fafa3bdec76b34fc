// Reads --tenants-file. docs/tenants.md has the format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memory/quota.h"

namespace linalgd {

struct TenantEntry {
  std::string name;
  std::vector<std::string> tokens;
  std::vector<std::string> certificates;
  double weight = 1;
  int64_t max_calls = kNoLimit;
  int64_t host_memory = kNoLimit;
  int64_t resident_memory = kNoLimit;
  int64_t device_memory = kNoLimit;
  int64_t max_handles = kNoLimit;
};

// Throws std::runtime_error with "PATH:LINE: cause". That repeats no text of the file but tenants'
// names, since a slip can put a token anywhere.
std::vector<TenantEntry> ParseTenants(const std::string& text, const std::string& path,
                                      bool has_client_ca);

}  // namespace linalgd
