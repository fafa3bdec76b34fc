// What the server and a worker say to each other. Both come from one build, so messages are plain
// structs. Tensors never travel: a job says where they lie in shared segments.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/checking.h"
#include "core/fault.h"
#include "core/mix.h"
#include "core/problem.h"

namespace linalgd::ipc {

// Bounds on a job that is merged from several calls.
inline constexpr size_t kMostPieces = 256;
inline constexpr int64_t kMostMergedBytes = int64_t{1} << 20;
// So many steps of a pipeline fit the packet of one job.
inline constexpr size_t kMostLaterSteps = 63;
// And so many items of mixed sizes, with so many shapes.
inline constexpr int64_t kMostItems = 16384;
inline constexpr int64_t kMostShapes = 512;

inline constexpr size_t kLargestPacket = size_t{128} << 10;

using JobId = uint64_t;
using SegmentId = uint64_t;
using MirrorId = uint64_t;

class Text {
 public:
  Text() = default;
  explicit Text(std::string_view text) { text.copy(letters_.data(), letters_.size()); }
  std::string str() const { return {letters_.begin(), std::ranges::find(letters_, '\0')}; }

 private:
  std::array<char, 512> letters_{};
};

struct Location {
  SegmentId segment = 0;  // 0 for a tensor that has no bytes.
  int64_t offset = 0;
};

// Where a piece lies in a tensor that the device may keep.
struct Mirrored {
  MirrorId mirror = 0;  // 0 for any other tensor.
  int64_t bytes = 0;    // Of the whole tensor.
  int64_t offset = 0;
  bool stays = false;  // What is written there need not reach the host.
};

// One call's piece in a job.
struct JobPiece {
  int64_t count = 0;
  PerTensor<Location> tensors;
};

struct JobHeader {
  JobId id = 0;
  Problem problem;
  Checking checking;
  // A tensor lies in a client's buffer, and so may change at any time.
  bool has_guest = false;
  // It only copies its operand to its output. One of them at least lies on the device.
  bool is_transfer = false;
  // The worker's own CPU computes it, and the device only holds its tensors.
  bool on_host = false;
  Injection injection = Injection::kNone;
  // A corruption spoils the job's later runs too, and all of the worker's known-answer tests.
  bool injection_lasts = false;
  PerTensor<Mirrored> mirrors;  // None in a job of several pieces.
};

// A whole step of a pipeline that follows a job's first.
struct LaterStep : JobHeader {
  JobPiece piece;
};

// With no pieces, it asks for the light self-test. With several, they are run as one batch.
struct Job : JobHeader {
  std::vector<JobPiece> pieces;
  std::vector<LaterStep> later_steps;
  // The items of a flat `problem`. Such a job has one piece, and no later steps.
  std::optional<Mix> mix;
};

// Comes with the segment's descriptor.
struct Attach {
  SegmentId segment = 0;
  int64_t size = 0;
  bool read_only = false;
};

// For a segment in the device's memory. Without `make`, it comes with the descriptor.
struct AttachSlab {
  SegmentId segment = 0;
  int64_t size = 0;
  bool make = false;  // The worker answers with SlabMade or SlabLost.
};

struct Forget {
  SegmentId segment = 0;
};

struct DropMirror {
  MirrorId mirror = 0;
};

using ToWorker = std::variant<Job, Attach, Forget, DropMirror, AttachSlab>;

// The self-test has passed.
struct Ready {
  int32_t lanes = 0;
  Text model;
  Text driver;
  Text libraries;
  bool has_slabs = false;  // Its device has memory that outlives a process.
};

struct Heartbeat {
  int64_t total_memory = 0;
  int64_t used_memory = 0;
};

enum class JobResult : uint8_t { kOk, kOutOfMemory, kFailed, kBadIndex };

// The device no longer touches the job's memory.
struct Done {
  JobId job = 0;
  JobResult result = JobResult::kOk;
  uint32_t step = 0;       // Of the job, at which it failed.
  uint32_t fallbacks = 0;  // Matrices that needed the fallback path.
  bool used_cpu = false;   // The host computed some, since the GPU could not be trusted with them.
  // Bit k: every matrix of piece k that has an answer was checked, and passed.
  std::bitset<kMostPieces> verified;
  Text detail;
};

// Some of the job's matrices are being computed again, perhaps by the CPU, so the job's usual
// allowance of time no longer fits.
struct Recomputing {
  JobId job = 0;
};

// Answers of the job have missed their check. It comes before Done, or before Faulted.
struct Missed {
  JobId job = 0;
  Blame blame = Blame::kMethod;
  uint32_t matrices = 0;
  uint32_t step = 0;  // Of the job.
};

// Comes with the slab's descriptor, before any job that names the slab is done.
struct SlabMade {
  SegmentId segment = 0;
};

// A sound device could not make it, or could not map it. The jobs that name it fail.
struct SlabLost {
  SegmentId segment = 0;
};

// The worker's last words.
struct Faulted {
  Fault fault = Fault::kCrash;
  Text detail;
};

using ToServer =
    std::variant<Ready, Heartbeat, Done, Faulted, Recomputing, Missed, SlabMade, SlabLost>;

std::string Encode(const ToWorker& message);
std::string Encode(const ToServer& message);
// These return nothing for a packet that is not a valid message.
std::optional<ToWorker> DecodeToWorker(std::string_view packet);
std::optional<ToServer> DecodeToServer(std::string_view packet);

}  // namespace linalgd::ipc
