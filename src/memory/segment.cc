#include "memory/segment.h"

#include <fcntl.h>

#include <atomic>

namespace linalgd {
namespace {

uint64_t NextId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

Descriptor MakeFile(int64_t size) {
  Descriptor file(
      CheckSystem(memfd_create("linalgd", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  CheckSystem(ftruncate(file.get(), size), "ftruncate");
  CheckSystem(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  return file;
}

}  // namespace

Segment::Segment(int64_t size, Use use)
    : id_(NextId()), use_(use), file_(MakeFile(size)), mapping_(file_.get(), size, true) {}

}  // namespace linalgd
