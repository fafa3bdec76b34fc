// How large pieces and merged jobs are, and how long they may take.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/clock.h"
#include "ops/plan.h"
#include "schedule/call.h"

namespace linalgd {

// The most matrices in one piece of a call. A GPU keeps copies of `mirrored_bytes` of its tensors,
// and `device_bytes` lie only there.
int64_t PieceLimit(const Plan& plan, Processor processor, int64_t mirrored_bytes = 0,
                   int64_t device_bytes = 0);
int64_t PieceLimit(const PlacedStep& step, Processor processor);

// How many of the `open` matrices from `begin` on make a piece, if `limit` is PieceLimit(). Items
// of mixed sizes make one that has the bytes and the work of `limit` average ones.
int64_t CountPiece(const Plan& plan, int64_t begin, int64_t open, int64_t limit);

struct PlannedPiece : Piece {
  Cost cost;
  std::optional<Mix> mix;
};

// `count` is from CountPiece().
PlannedPiece PieceOf(const Plan& plan, int64_t begin, int64_t count);

// The most that a piece has. They come from different pieces if the sizes are mixed.
struct PieceSize {
  double bytes;
  double seconds;
};
PieceSize LargestPiece(const Plan& plan, int64_t limit, Processor processor);

// Whether a whole call is so small that the cost of a job dominates. Such calls merge, and one lane
// of each worker is kept for them.
bool IsSmall(const Plan& plan, Processor processor);

// Whether a call's pieces are too long for others to wait behind. One more lane of each worker is
// kept for those that are not.
bool HasLongPieces(const Plan& plan, Processor processor);

// Whether small calls that add up to `merged` may share a job.
bool FitsOneJob(const Cost& cost, const Problem& merged, Processor processor);

// How many of a pipeline's steps after `steps[0]`, which is one piece, may share its job. A
// `small` job suits the lane that is kept for small calls.
size_t CountLaterSteps(std::span<const PlacedStep> steps, Processor processor, bool small);

// After this long a piece has overrun.
Duration Allowance(const Cost& cost, const Problem& piece, Processor processor, Duration ceiling);

}  // namespace linalgd
