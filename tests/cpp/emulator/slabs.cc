// The emulator's slabs are files in memory, named after their GPU. As on a card, a write through a
// read-only mapping ends the process, and one GPU cannot map another's.
//
// LINALGD_EMULATED_SLAB_BYTES is the size of the largest that can be made. With 0 there are none.
#include "backend/slabs.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <limits>

#include "backend/backend.h"
#include "memory/mapping.h"
#include "tests/cpp/emulator/slabs.h"

namespace linalgd {
namespace cuda {
namespace {

class EmulatedSlabMapping : public SlabMapping {
 public:
  EmulatedSlabMapping(int descriptor, int64_t bytes) : mapping_(descriptor, bytes, false) {}

  std::byte* data() const override { return mapping_.bytes().data(); }
  void SetWritable(bool writable) override {
    CheckSystem(mprotect(data(), mapping_.bytes().size(), PROT_READ | (writable ? PROT_WRITE : 0)),
                "mprotect");
  }

 private:
  Mapping mapping_;
};

class EmulatedSlabDriver : public SlabDriver {
 public:
  explicit EmulatedSlabDriver(int64_t largest) : largest_(largest) {}

  Descriptor Make(int64_t bytes) override {
    if (bytes > largest_) throw BackendError(Trouble::kOutOfMemory, "the emulated GPU is full");
    Descriptor file(CheckSystem(memfd_create(EmulatedUuid().c_str(), MFD_CLOEXEC), "memfd_create"));
    CheckSystem(ftruncate(file.get(), bytes), "ftruncate");
    return file;
  }

  std::unique_ptr<SlabMapping> Map(int descriptor, int64_t bytes) override {
    const std::string name =
        std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
    struct stat status{};
    CheckSystem(fstat(descriptor, &status), "fstat");
    if (!name.starts_with("/memfd:" + EmulatedUuid()) || status.st_size != bytes) {
      throw BackendError(Trouble::kBadCall, "that is no slab of this size on this GPU");
    }
    return std::make_unique<EmulatedSlabMapping>(descriptor, bytes);
  }

 private:
  const int64_t largest_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<SlabDriver> MakeSlabDriver() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  const char* given = std::getenv("LINALGD_EMULATED_SLAB_BYTES");
  const int64_t largest =
      given != nullptr ? std::stoll(given) : std::numeric_limits<int64_t>::max();
  return largest == 0 ? nullptr : std::make_unique<cuda::EmulatedSlabDriver>(largest);
}

}  // namespace linalgd
