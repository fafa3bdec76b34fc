#include "worker/slabs.h"

#include <algorithm>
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

SlabTurns::Turn::Turn(SlabTurns& turns, std::vector<SlabUse> uses,
                      const std::function<void()>& on_waiting)
    : turns_(turns), uses_(std::move(uses)) {
  if (uses_.empty()) return;
  std::unique_lock lock(turns_.mutex_);
  const auto own = turns_.turns_.insert(turns_.turns_.end(), this);
  const auto is_free = [&] {
    return std::none_of(turns_.turns_.begin(), own,
                        [this](const Turn* earlier) { return Conflicts(*earlier); });
  };
  if (on_waiting && !is_free()) on_waiting();
  turns_.ended_.wait(lock, is_free);
}

SlabTurns::Turn::~Turn() {
  if (uses_.empty()) return;
  const std::scoped_lock lock(turns_.mutex_);
  turns_.turns_.remove(this);
  turns_.ended_.notify_all();
}

bool SlabTurns::Turn::Conflicts(const Turn& other) const {
  return std::ranges::any_of(uses_, [&](const SlabUse& use) {
    const auto found = std::ranges::find(other.uses_, use.slab, &SlabUse::slab);
    return found != other.uses_.end() && found->writes != use.writes;
  });
}

void SlabTurns::Turn::Open() {
  for (const auto& [slab, writes] : uses_) {
    if (!writes) continue;
    slab->AddWriter();
    opened_.push_back(slab);
  }
}

void SlabTurns::Turn::Seal() try {
  for (Slab* slab : std::exchange(opened_, {})) slab->RemoveWriter();
} catch (const BackendError& error) {
  if (error.fatal()) throw;
  throw BackendError(Trouble::kLostContext, error.what());
}

}  // namespace linalgd
