#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace linalgd {

// The bearer tokens in a file: one a line, with blank lines and # comments skipped. Thread-safe.
class TokenFile {
 public:
  // An empty `path` means no file and no tokens. Throws std::runtime_error if it has none.
  explicit TokenFile(std::string path);

  bool enabled() const { return !path_.empty(); }
  bool Contains(std::string_view token) const;

  // A file that cannot be read leaves the tokens as they were. An empty one revokes them all.
  void Reload();

 private:
  const std::string path_;
  mutable std::mutex mutex_;  // Guards these two.
  std::vector<std::string> tokens_;
  bool readable_ = true;
};

}  // namespace linalgd
