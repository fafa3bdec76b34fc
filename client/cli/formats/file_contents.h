#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "client/cli/formats/array.h"

namespace linalgd::formats {

// The bytes of a file or a pipe, unpacked if they are gzip's. A plain file is mapped, so its header
// can be judged before the rest is read.
class FileContents {
 public:
  // `path` is "-" for standard input, and may be FILE.npz:NAME. `memory` bounds these bytes and the
  // array that is made from them. Throws BadFile.
  FileContents(const std::string& path, int64_t memory);

  // Its bytes last as long as this does.
  const Source& source() const { return source_; }

 private:
  bool Map(int descriptor);
  void Unpack(int descriptor);

  Source source_;
  std::shared_ptr<const void> owner_;
};

}  // namespace linalgd::formats
