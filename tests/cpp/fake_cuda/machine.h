// A pretend CUDA runtime, driver and cuSOLVER with one card, for the cards that no test machine
// has. It behaves as NVIDIA's headers say, and shows nothing about a real card.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace linalgd::test {

inline constexpr const char* kCardDigits = "11111111-1111-1111-1111-111111111111";
inline constexpr const char* kSliceDigits = "22222222-2222-2222-2222-222222222222";

struct FakeMachine {
  bool visible = true;
  bool has_pools = true;
  bool exclusive = false;
  bool has_slabs = true;
  bool exports_slabs = true;  // A sandbox may forbid it.
  int slab_device = 0;        // Of the memory that is imported.
  std::string model = "NVIDIA H100 80GB HBM3";
  std::array<int, 3> solver_version = {12, 0, 4};
  std::chrono::milliseconds geev_time{};  // A call of geev ends sooner if another joins it.

  // What happened.
  std::set<void*> pooled_memory;
  std::set<void*> plain_memory;
  bool busy = false;  // Work is queued, and nobody has waited for it.
  bool freed_in_use = false;
  bool geev_overlapped = false;
  // For each stream and event, the targets of the copies that it comes after.
  std::map<const void*, std::set<void*>> follows;
  int slab_resources = 0;  // Handles, address ranges and mappings.
  bool slab_writable = false;
};

// Each test resets it.
FakeMachine& Machine();

// The driver's function of that name for shareable memory, or null.
void* SlabFunction(std::string_view name);

inline constexpr size_t kFakeDeviceBytes = 1 << 20;  // The most for one allocation.

}  // namespace linalgd::test
