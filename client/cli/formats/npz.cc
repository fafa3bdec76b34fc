#include "client/cli/formats/npz.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "client/cli/formats/npy.h"

namespace linalgd::formats {
namespace {

constexpr std::string_view kMemberExtension = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive OpenArchive(const Source& source) {
  zip_source_t* bytes =
      zip_source_buffer_create(source.bytes.data(), source.bytes.size(), 0, nullptr);
  if (bytes == nullptr) throw std::bad_alloc();
  Archive archive(zip_open_from_source(bytes, ZIP_RDONLY, nullptr), zip_discard);
  if (archive) return archive;
  zip_source_free(bytes);
  source.Refuse("it is a zip archive that is damaged or cut short");
}

std::vector<std::string> ArraysIn(zip_t* archive) {
  std::vector<std::string> names;
  for (zip_int64_t k = 0; k < zip_get_num_entries(archive, 0); ++k) {
    const char* entry = zip_get_name(archive, k, 0);
    const std::string_view name = entry != nullptr ? entry : "";
    if (!name.ends_with(kMemberExtension)) continue;
    names.emplace_back(name.substr(0, name.size() - kMemberExtension.size()));
  }
  return names;
}

std::string Extract(const Source& source, zip_t* archive, const std::string& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(archive, member.c_str(), 0), zip_fclose);
  zip_stat_t status;
  if (!file || zip_stat(archive, member.c_str(), 0, &status) != 0) {
    source.Refuse("cannot read ", Excerpt(member), ": ", zip_strerror(archive));
  }
  if (status.size > static_cast<uint64_t>(source.memory / 2)) {
    source.Refuse(Excerpt(member), " holds more than ", FormatBytes(source.memory / 2),
                  ", which is half of the memory");
  }
  std::string bytes(status.size, '\0');
  // The checksum is compared only by a read that meets the end.
  char beyond = 0;
  if (zip_fread(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    source.Refuse(Excerpt(member), " is damaged or cut short");
  }
  return bytes;
}

}  // namespace

Found ReadNpz(const Source& source) {
  const std::string& name = source.member;
  const Archive archive = OpenArchive(source);
  std::vector<std::string> names = ArraysIn(archive.get());
  if (names.empty()) {
    source.Refuse("it is a zip archive without a .npy file, such as .xlsx; save the matrix as CSV");
  }
  if (name.empty() ? names.size() > 1 : std::ranges::count(names, name) == 0) {
    for (std::string& each : names) each = Excerpt(each);
    source.Refuse("it has the arrays ", Join(names, ", "), "; choose one, as in FILE.npz:NAME");
  }
  const std::string member = Cat(name.empty() ? names[0] : name, kMemberExtension);
  const std::string bytes = Extract(source, archive.get(), member);
  return ReadNpy({source.name, bytes, source.memory - std::ssize(bytes)});
}

}  // namespace linalgd::formats
