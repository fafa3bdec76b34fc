#include "worker/slabs.h"

#include <utility>

#include "backend/backend.h"

namespace linalgd {

std::byte* Slab::Reach() {
  const std::scoped_lock lock(mutex_);
  if (!mapping_) {
    mapping_ = driver_.Map(file_.get(), size_);
    file_ = {};
  }
  return mapping_->data();
}

void Slab::AddWriter() {
  const std::scoped_lock lock(mutex_);
  if (writers_ == 0) mapping_->SetWritable(true);
  ++writers_;
}

void Slab::RemoveWriter() {
  const std::scoped_lock lock(mutex_);
  if (--writers_ == 0) mapping_->SetWritable(false);
}

SlabTurns::Turn::Turn(SlabTurns& turns) : turns_(turns) {
  std::unique_lock lock(turns_.mutex_);
  turns_.sealed_.wait(lock, [&] { return !turns_.is_sealing_; });
  ++turns_.running_;
}

SlabTurns::Turn::~Turn() {
  const std::scoped_lock lock(turns_.mutex_);
  --turns_.running_;
  // After a failure to seal, the others must wait for the end of the process.
  if (!shuts_out_others_ || !opened_.empty()) return;
  turns_.is_sealing_ = false;
  turns_.sealed_.notify_all();
}

void SlabTurns::Turn::Open(Slab& slab) {
  slab.AddWriter();
  opened_.push_back(&slab);
}

void SlabTurns::Turn::End(const std::function<void()>& answer) {
  if (!opened_.empty()) {
    const std::scoped_lock lock(turns_.mutex_);
    shuts_out_others_ = turns_.is_sealing_ = turns_.running_ == 1;
  }
  if (shuts_out_others_) answer();
  Seal();
  if (!shuts_out_others_) answer();
}

void SlabTurns::Turn::Seal() try {
  for (Slab* slab : opened_) slab->RemoveWriter();
  opened_.clear();
} catch (const BackendError& error) {
  if (error.fatal()) throw;
  throw BackendError(Trouble::kLostContext, error.what());
}

}  // namespace linalgd
