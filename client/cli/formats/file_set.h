// Writes several files so that all appear whole, or none does.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

struct NewFile {
  std::string path;
  std::function<void(const Sink&)> write;
};

// Returns the file that `path` leads to, past any links. Throws BadFile if it could not be written.
std::string CheckWritable(const std::string& path);

// Each file is written and synced under another name, and then all are renamed. A failure or a
// signal to end, before that, removes them and leaves older files as they were. Throws BadFile or
// std::runtime_error.
void WriteFiles(std::span<const NewFile> files);

}  // namespace linalgd::formats
