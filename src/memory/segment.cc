#include "memory/segment.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/ids.h"
#include "core/error.h"

namespace linalgd {
namespace {

Descriptor MakeFile(int64_t size) {
  Descriptor file(
      CheckSystem(memfd_create("linalgd", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  CheckSystem(ftruncate(file.get(), size), "ftruncate");
  CheckSystem(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  return file;
}

int64_t CheckedSize(int file) {
  constexpr int kSealFutureWrite = 0x10;  // Newer than our C library.
  // With this, the seals that we see next are final.
  fcntl(file, F_ADD_SEALS, F_SEAL_SEAL);
  const int seals = fcntl(file, F_GET_SEALS);
  struct statfs system{};
  // A buffer of huge pages faults when the machine has none left.
  if (seals < 0 || fstatfs(file, &system) != 0 || system.f_type != TMPFS_MAGIC) {
    Reject("the buffer must be a memfd of ordinary pages");
  }
  if ((seals & F_SEAL_SHRINK) == 0) Reject("the buffer must be sealed with F_SEAL_SHRINK");
  if ((seals & F_SEAL_SEAL) == 0 || (seals & (F_SEAL_WRITE | kSealFutureWrite)) != 0 ||
      (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDWR) {
    Reject("the buffer must be open for reading and writing, and not sealed against writing");
  }
  struct stat status{};
  if (fstat(file, &status) != 0 || status.st_size == 0) Reject("the buffer is empty");
  return status.st_size;
}

}  // namespace

Segment::Segment(Descriptor guest) try
    : id_(NewId()),
      use_(Use::kGuest),
      file_(std::move(guest)),
      size_(CheckedSize(file_.get())),
      mapping_(std::in_place, file_.get(), size_, true) {
} catch (const std::system_error& error) {
  Fail(Reason::kCallTooLarge, "the buffer cannot be mapped (", error.what(),
       "); see --host-memory");
}

Segment::Segment(int64_t size, Use use)
    : id_(NewId()),
      use_(use),
      file_(MakeFile(size)),
      size_(size),
      mapping_(std::in_place, file_.get(), size, true) {}

Segment::Segment(std::string gpu, int64_t size, Descriptor guest)
    : id_(NewId()),
      use_(guest ? Use::kGuest : Use::kOutput),
      file_(std::move(guest)),
      size_(size),
      gpu_(std::move(gpu)) {}

}  // namespace linalgd
