#include "client/cli/formats/formats.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <utility>

#include "client/cli/formats/matrix_market.h"
#include "client/cli/formats/npy.h"
#include "client/cli/formats/npy_header.h"
#include "client/cli/formats/npz.h"

namespace linalgd::formats {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

constexpr auto kExtensions = std::to_array<std::pair<std::string_view, Format>>({
    {".npy", Format::kNpy},
    {".mtx", Format::kMatrixMarket},
    {".csv", Format::kCsv},
    {".tsv", Format::kTsv},
    {".txt", Format::kText},
    {".dat", Format::kText},
});

std::optional<Format> FormatNamed(const std::string& path) {
  const std::string name = Lowercase(path);
  for (const auto& [extension, format] : kExtensions) {
    if (name.ends_with(extension)) return format;
  }
  return std::nullopt;
}

// Excel's "Unicode text", and what PowerShell's `>` writes.
std::string FromUtf16(const Source& source) {
  const std::string_view bytes = source.bytes;
  if (bytes.size() % 2 != 0) source.Refuse("it ends within a UTF-16 character");
  const size_t low = bytes.starts_with('\xff') ? 0 : 1;
  std::u16string units;
  for (size_t k = 2; k < bytes.size(); k += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[k + low]) |
                                   (static_cast<unsigned char>(bytes[k + 1 - low]) << 8));
  }
  try {
    // The standard library's one conversion to UTF-8 that is not deprecated.
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    source.Refuse("it starts as UTF-16 text, but is not");
  }
}

}  // namespace

Reading Read(Source source, const TableOptions& options) {
  if (source.bytes.empty()) source.Refuse("the file is empty");
  const std::optional<Format> named = FormatNamed(source.name);
  if (source.bytes.starts_with("PK\3\4")) return {{ReadNpz(source)}, Format::kNpy};
  if (!source.member.empty()) source.Refuse("it is no zip archive, as an .npz file is");
  if (source.bytes.starts_with(kNpyMagic) || named == Format::kNpy) {
    return {{ReadNpy(source)}, Format::kNpy};
  }
  std::string converted;
  if (source.bytes.starts_with("\xff\xfe") || source.bytes.starts_with("\xfe\xff")) {
    converted = FromUtf16(source);
    source.bytes = converted;
  }
  if (source.bytes.starts_with(kUtf8Mark)) source.bytes.remove_prefix(kUtf8Mark.size());
  if (HasMatrixMarketBanner(source.bytes) || named == Format::kMatrixMarket) {
    return {{ReadMatrixMarket(source)}, Format::kMatrixMarket};
  }
  if (const size_t zero = source.bytes.find('\0'); zero != std::string_view::npos) {
    source.Refuse("byte ", zero, " is zero, so it is not text; expected .npy, Matrix Market, CSV ",
                  "or plain text");
  }
  return {ReadTable(source, options), Format::kText};
}

Format FormatFor(const std::string& path, const Shape& shape) {
  const Source file{path};
  const std::optional<Format> format = FormatNamed(path);
  if (!format) {
    std::vector<std::string_view> known;
    for (const auto& entry : kExtensions) known.push_back(entry.first);
    file.Refuse("the name must end in one of ", Join(known, ", "));
  }
  const bool empty_table = format != Format::kMatrixMarket && Product(shape) == 0;
  if (format != Format::kNpy && (shape.size() > 2 || empty_table)) {
    file.Refuse("this format cannot hold the shape ", ToString(shape), "; use .npy");
  }
  return *format;
}

void Write(Format format, ArrayView array, const Sink& sink) {
  if (format == Format::kNpy) {
    WriteNpy(array, sink);
    return;
  }
  array.spec.shape.resize(2, 1);
  if (format == Format::kMatrixMarket) {
    WriteMatrixMarket(array, sink);
  } else if (format == Format::kText) {
    WriteTable(array, ' ', sink);
  } else {
    WriteTable(array, format == Format::kCsv ? ',' : '\t', sink);
  }
}

}  // namespace linalgd::formats
