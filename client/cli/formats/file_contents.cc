#include "client/cli/formats/file_contents.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>

#include "base/descriptor.h"

namespace linalgd::formats {

FileContents::FileContents(const std::string& path, int64_t memory)
    : source_{path == "-" ? "standard input" : path, {}, memory} {
  constexpr std::string_view kArchive = ".npz";
  std::string whole = path;
  if (const size_t end = path.rfind(Cat(kArchive, ':'));
      end != std::string::npos && access(path.c_str(), F_OK) != 0) {
    whole.resize(end + kArchive.size());
    source_.member = path.substr(whole.size() + 1);
  }
  try {
    const Descriptor file(CheckSystem(
        path == "-" ? dup(STDIN_FILENO) : open(whole.c_str(), O_RDONLY | O_CLOEXEC), "open"));
    if (!Map(file.get())) Unpack(file.get());
  } catch (const std::system_error& error) {
    source_.Refuse("cannot read it: ", error.code().message());
  }
}

bool FileContents::Map(int descriptor) {
  struct stat status{};
  CheckSystem(fstat(descriptor, &status), "fstat");
  const auto size = static_cast<size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size == 0 || lseek(descriptor, 0, SEEK_CUR) != 0) return false;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return false;
  owner_ = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
  source_.bytes = {static_cast<const char*>(start), size};
  return !source_.bytes.starts_with("\x1f\x8b");
}

// zlib passes on what is not packed as it is.
void FileContents::Unpack(int descriptor) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(
      gzdopen(CheckSystem(dup(descriptor), "dup"), "rb"), gzclose);
  if (!stream) throw std::bad_alloc();
  const auto bytes = std::make_shared<std::string>();
  std::array<char, 1 << 16> block{};
  while (true) {
    const int count = gzread(stream.get(), block.data(), block.size());
    // The next read would forget that the input was cut short.
    int error = Z_OK;
    gzerror(stream.get(), &error);
    if (error == Z_ERRNO) CheckSystem(-1, "read");
    if (error != Z_OK) source_.Refuse("its gzip data is damaged or cut short");
    if (count == 0) break;
    // A string that grows holds its bytes twice for a moment.
    if (std::ssize(*bytes) + count > source_.memory / 2) {
      source_.Refuse("it holds more than ", FormatBytes(source_.memory / 2),
                     ", which is half of the memory");
    }
    bytes->append(block.data(), count);
  }
  owner_ = bytes;
  source_.bytes = *bytes;
  source_.memory -= std::ssize(*bytes);
}

}  // namespace linalgd::formats
