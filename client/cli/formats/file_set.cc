#include "client/cli/formats/file_set.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <list>
#include <random>

#include "base/descriptor.h"

namespace linalgd::formats {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBlockBytes = size_t{1} << 20;

// Puts off the signals that end a program until it is destroyed.
class HeldSignals {
 public:
  HeldSignals() {
    for (size_t k = 0; k < kSignals.size(); ++k) {
      before_.at(k) = std::signal(kSignals.at(k), [](int number) { caught = number; });
      if (before_.at(k) == SIG_IGN) std::signal(kSignals.at(k), SIG_IGN);
    }
    // So that a write past `ulimit -f` fails like any other.
    std::signal(SIGXFSZ, SIG_IGN);
  }
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (size_t k = 0; k < kSignals.size(); ++k) std::signal(kSignals.at(k), before_.at(k));
    if (caught != 0) std::raise(caught);
  }

  static void ThrowIfCaught() {
    if (caught != 0) throw std::system_error(std::make_error_code(std::errc::interrupted));
  }

 private:
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGTERM};
  static inline std::atomic<int> caught = 0;
  std::array<void (*)(int), kSignals.size()> before_{};
};

// A hidden file beside its target, which is removed unless it has been put in place.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(target),
        path_(target.parent_path() / Cat(".linalgctl-", std::hex, std::random_device()())),
        file_(CheckSystem(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                          "open")) {
    struct stat old{};
    if (stat(target_.c_str(), &old) == 0) fchmod(file_.get(), old.st_mode & 0777);
  }
  Draft(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  void Fill(const NewFile& content) {
    std::string buffer;
    content.write([&](std::string_view bytes) {
      if (buffer.size() + bytes.size() <= kBlockBytes) {
        buffer += bytes;
        return;
      }
      Write(buffer);
      buffer.clear();
      Write(bytes);
    });
    Write(buffer);
    CheckSystem(fsync(file_.get()), "fsync");
    HeldSignals::ThrowIfCaught();
  }

  void PutInPlace() const { fs::rename(path_, target_); }

 private:
  void Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      HeldSignals::ThrowIfCaught();
      bytes.remove_prefix(CheckSystem(
          write(file_.get(), bytes.data(), std::min(bytes.size(), kBlockBytes)), "write"));
    }
  }

  const fs::path target_;
  const fs::path path_;
  const Descriptor file_;
};

}  // namespace

std::string CheckWritable(const std::string& path) {
  const Source file{path};
  try {
    const fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (fs::exists(target)) {
      if (!fs::is_regular_file(target)) file.Refuse("cannot write it: it is not a regular file");
      CheckSystem(access(target.c_str(), W_OK), "access");
    }
    CheckSystem(access((target.parent_path() / ".").c_str(), W_OK), "access");
    return target;
  } catch (const std::system_error& error) {
    file.Refuse("cannot write it: ", error.code().message());
  }
}

void WriteFiles(std::span<const NewFile> files) {
  const HeldSignals held;
  std::list<Draft> drafts;
  for (const NewFile& file : files) {
    try {
      drafts.emplace_back(CheckWritable(file.path)).Fill(file);
    } catch (const std::system_error& error) {
      throw std::runtime_error(
          Cat(file.path, ": cannot write it: ", error.code().message(), "; no file was changed"));
    }
  }
  for (const Draft& draft : drafts) draft.PutInPlace();
}

}  // namespace linalgd::formats
