// Chooses among the formats: by content for reading, and by name for writing.
#pragma once

#include <cstdint>
#include <string>

#include "client/cli/formats/array.h"
#include "client/cli/formats/table.h"

namespace linalgd::formats {

enum class Format : uint8_t { kNpy, kMatrixMarket, kCsv, kTsv, kText };

struct Reading : Table {
  Format format = Format::kText;  // kText for any table.
};

// Text may be UTF-8 or ASCII, or UTF-16 with a byte-order mark. Throws BadFile.
Reading Read(Source source, const TableOptions& options);

// The format that the name asks for. Throws BadFile if there is none, or it cannot hold `shape`.
Format FormatFor(const std::string& path, const Shape& shape);

// In the text formats a vector is a column, and a scalar a matrix of one entry.
void Write(Format format, ArrayView array, const Sink& sink);

}  // namespace linalgd::formats
