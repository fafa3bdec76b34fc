#include "base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace linalgd {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCgroups = "/sys/fs/cgroup";

// Our group of cgroup v2 and its ancestors, each of which may set a limit.
std::vector<fs::path> Groups() {
  std::vector<fs::path> groups = {kCgroups};
  std::ifstream list("/proc/self/cgroup");
  for (std::string line; std::getline(list, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const fs::path& name : fs::path(line.substr(4))) groups.push_back(groups.back() / name);
  }
  return groups;
}

// The numbers at the start of a file. "max" gives none.
std::vector<int64_t> Numbers(const fs::path& path) {
  std::vector<int64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

}  // namespace

int64_t UsableMemory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto limit_by = [&](const fs::path& file) {
    for (const int64_t limit : Numbers(file)) bytes = std::min(bytes, limit);
  };
  for (const fs::path& group : Groups()) limit_by(group / "memory.max");
  limit_by(fs::path(kCgroups) / "memory/memory.limit_in_bytes");  // cgroup v1.
  return bytes;
}

int UsableCores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  const auto limit_by = [&](const std::vector<int64_t>& quota_and_period) {
    if (quota_and_period.size() != 2) return;
    cores = std::min(cores, ((quota_and_period[0] - 1) / quota_and_period[1]) + 1);
  };
  for (const fs::path& group : Groups()) limit_by(Numbers(group / "cpu.max"));
  std::vector<int64_t> v1 = Numbers(fs::path(kCgroups) / "cpu/cpu.cfs_quota_us");
  for (const int64_t period : Numbers(fs::path(kCgroups) / "cpu/cpu.cfs_period_us")) {
    v1.push_back(period);
  }
  limit_by(v1);
  return static_cast<int>(cores);
}

}  // namespace linalgd
