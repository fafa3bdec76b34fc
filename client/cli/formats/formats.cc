#include "client/cli/formats/formats.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <memory>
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
  iconv_t opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    source.Refuse("it is UTF-16, which this system's iconv cannot read; save it as UTF-8");
  }
  const std::unique_ptr<void, decltype(&iconv_close)> converter(opened, iconv_close);
  std::string text(source.bytes.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(source.bytes.data());
  char* to = text.data();
  size_t unread = source.bytes.size();
  size_t room = text.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread > 0) {
    source.Refuse("it starts as UTF-16 text, but is damaged or cut short at byte ",
                  source.bytes.size() - unread);
  }
  text.resize(text.size() - room);
  return text;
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
    return {{{ReadMatrixMarket(source)}}, Format::kMatrixMarket};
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
