#pragma once

#include <cstdlib>
#include <filesystem>

namespace linalgd::test {

// Where linalgd and its workers are.
inline std::filesystem::path ProgramFolder() {
  const char* named = std::getenv("LINALGD_BIN_DIR");  // NOLINT(concurrency-mt-unsafe)
  return named != nullptr ? named : std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace linalgd::test
