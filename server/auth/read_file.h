#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <stdexcept>
#include <string>
#include <system_error>

#include "base/descriptor.h"
#include "base/text.h"

namespace linalgd {

// For a file that the operator may replace at any time, and with anything. Never blocks. Throws
// std::runtime_error with "FLAG: PATH cause".
inline std::string ReadOperatorsFile(const char* flag, const std::string& path) {
  constexpr int64_t kLargest = int64_t{16} << 20;
  const auto refuse = [&](const auto&... cause) {
    throw std::runtime_error(Cat(flag, ": ", path, ' ', cause...));
  };
  // Opening a pipe would otherwise wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    refuse("cannot be read: ", std::generic_category().message(errno));
  }
  if (!S_ISREG(status.st_mode) || status.st_size > kLargest) {
    refuse("is not a regular file of up to ", FormatBytes(kLargest));
  }
  std::string text(status.st_size, '\0');
  if (read(file.get(), text.data(), text.size()) != status.st_size) refuse("cannot be read");
  return text;
}

}  // namespace linalgd
