#include "server/auth/tokens.h"

#include <fstream>
#include <stdexcept>
#include <utility>

#include "base/secrets.h"
#include "server/observe/log.h"

namespace linalgd {

TokenFile::TokenFile(std::string path) : path_(std::move(path)) {
  Reload();
  if (enabled() && tokens_.empty()) {
    throw std::runtime_error(Cat(path_, " holds no token; write one on each line"));
  }
}

bool TokenFile::Contains(std::string_view token) const {
  const std::scoped_lock lock(mutex_);
  bool found = false;
  for (const std::string& known : tokens_) found |= SameSecret(token, known);
  return found;
}

void TokenFile::Reload() {
  if (!enabled()) return;
  std::ifstream file(path_);
  std::vector<std::string> tokens = ReadEntries(file);
  const std::scoped_lock lock(mutex_);
  const bool was_readable = std::exchange(readable_, file.eof());
  if (!readable_) {
    if (was_readable) {
      log::Write(log::Level::kWarning, "cannot read tokens; keeping the last", {{"file", path_}});
    }
  } else if (tokens != tokens_) {
    tokens_ = std::move(tokens);
    log::Write(log::Level::kInfo, "tokens loaded", {{"file", path_}, {"count", tokens_.size()}});
  }
}

}  // namespace linalgd
