#include "memory/residents.h"

#include <algorithm>

#include "base/secrets.h"

namespace linalgd {
namespace {

// A handle is SERVER-START-SECRET, in so many hexadecimal digits.
constexpr size_t kNameDigits = 12;
constexpr size_t kHandleLength = (2 * (kNameDigits + 1)) + 32;

constexpr std::string_view kRevoked = "the `key` of `keep` was released, or used by a later call";

constexpr size_t kMostEndsRemembered = 65536;
// Keys are dropped in a sweep, so one comes this often even if no handle is due.
constexpr Duration kLongestSweepInterval = std::chrono::seconds(1);

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return text;
}

// FNV-1a, which unlike std::hash is the same in every release.
std::string Digest(std::string_view name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
  return Hex({reinterpret_cast<const char*>(&hash), kNameDigits / 2});
}

// The first character sets it apart from the handles among the ends.
std::string KeyOf(const Quota& caller, const std::string& key) {
  return '\0' + caller.name + '\0' + key;
}

bool MayUse(const Quota& caller, const std::string& owner) {
  return owner.empty() || owner == caller.name;
}

}  // namespace

Error TensorLost() {
  return {Reason::kTensorLost,
          "the tensor lived on a GPU alone, and that GPU was quarantined or its memory was lost; "
          "compute or upload the tensor again"};
}

struct Residents::Promise {
  QuotaPtr owner;
  bool revoked = false;
  std::vector<std::string> handles;
};

Residents::Residents(int64_t most_handles, Clock clock)
    : most_handles_(most_handles),
      clock_(std::move(clock)),
      start_(Hex(NewSecret()).substr(0, kNameDigits)) {}

void Residents::Identify(std::string_view name) { naming_.set_value(Digest(name)); }

std::string Residents::NewHandle() const {
  return server_.get() + '-' + start_ + '-' + Hex(NewSecret());
}

Residents::Entries::iterator Residents::Find(const std::string& handle, const Quota& caller) {
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return found;
  return MayUse(caller, found->second->promise->owner->name) ? found : entries_.end();
}

Resident Residents::Use(const std::string& handle, const Quota& caller) {
  const std::scoped_lock lock(mutex_);
  const auto found = Find(handle, caller);
  if (found == entries_.end()) throw WhyMissing(handle, caller);
  if (const std::optional<Reason> why = WhyEnded(found->second)) {
    Remove(found, *why);
    throw WhyMissing(handle, caller);
  }
  Resident tensor = found->second->tensor;
  // The entry may move to another region while this one is in use.
  const RegionPtr own = tensor.place.region;
  tensor.place.region = {own.get(), [entry = found->second, held = own,
                                     clock = clock_](const Region* /*region*/) mutable {
                           entry->expires = clock() + entry->ttl;
                           entry.reset();
                           held.reset();
                         }};
  return tensor;
}

std::optional<Reason> Residents::WhyEnded(const std::shared_ptr<Entry>& entry) const {
  const Placement& place = entry->tensor.place;
  if (place.on_device() && place.region->segment->is_lost()) return Reason::kTensorLost;
  if (entry.use_count() == 1 && clock_() >= entry->expires.load()) return Reason::kHandleExpired;
  return std::nullopt;
}

void Residents::Count(const Resident& tensor, int sign) {
  const bool on_device = tensor.place.on_device();
  use_.tensors += sign;
  use_.device_tensors += on_device ? sign : 0;
  (on_device ? use_.device_bytes : use_.bytes) += sign * tensor.spec.bytes();
}

// The handle is a secret, so no message repeats it.
Error Residents::WhyMissing(const std::string& handle, const Quota& caller) const {
  if (handle.size() != kHandleLength || handle[kNameDigits] != '-' || handle[0] == '\0') {
    return {Reason::kUnknownHandle, "that is not a handle"};
  }
  if (const auto end = ends_.find(handle);
      end != ends_.end() && MayUse(caller, end->second.owner)) {
    const Reason reason = end->second.reason;
    if (reason == Reason::kTensorLost) return TensorLost();
    return {reason, reason == Reason::kHandleReleased
                        ? "the handle has been released"
                        : "the handle went unused for its lifetime, and has expired; upload "
                          "the tensor again, perhaps with a longer ttl"};
  }
  if (!handle.starts_with(server_.get())) {
    return {Reason::kWrongReplica,
            "the handle is from another server; send its calls to the replica that made it, or, if "
            "that is gone, upload the tensor again"};
  }
  if (handle.compare(kNameDigits + 1, kNameDigits, start_) != 0) {
    return {Reason::kServerRestarted,
            "the server has restarted since it made the handle; upload the tensor again"};
  }
  return {Reason::kUnknownHandle,
          "the handle never existed, ended long ago, or is another tenant's"};
}

void Residents::Remember(const std::string& name, End end) {
  if (!ends_.emplace(name, std::move(end)).second) return;
  ended_.push_back(name);
  if (ended_.size() <= kMostEndsRemembered) return;
  ends_.erase(ended_.front());
  ended_.pop_front();
}

Residents::Entries::iterator Residents::Remove(Entries::iterator entry, Reason why) {
  Remember(entry->first, {why, entry->second->promise->owner->name});
  Count(entry->second->tensor, -1);
  use_.lost += why == Reason::kTensorLost ? 1 : 0;
  --entry->second->promise->owner->handles.used;
  return entries_.erase(entry);
}

void Residents::RequireRoom(int64_t handles, const Quota& owner) const {
  if (!owner.handles.HasRoomFor(handles)) {
    Fail(Reason::kTooManyHandles, "the tenant ", owner.name, " has ", owner.handles.used.load(),
         " resident tensors, and may have ", owner.handles.limit.load(),
         " (its max_handles); release some, or stack small ones into one");
  }
  if (std::ssize(entries_) + handles <= most_handles_) return;
  Fail(Reason::kTooManyHandles, "the server has ", entries_.size(),
       " resident tensors, and may have ", most_handles_,
       " (--max-handles); release some, or stack small ones into one");
}

std::shared_ptr<Residents::Promise> Residents::Begin(const std::string& key, int64_t handles,
                                                     const QuotaPtr& caller) {
  auto promise = std::make_shared<Promise>(Promise{.owner = caller});
  const std::scoped_lock lock(mutex_);
  if (!key.empty()) {
    const std::string own = KeyOf(*caller, key);
    if (ends_.contains(own)) Fail(Reason::kCancelled, kRevoked);
    if (const auto earlier = std::exchange(keys_[own], promise).lock()) RevokeLocked(*earlier);
  }
  RequireRoom(handles, *caller);
  return promise;
}

void Residents::Commit(const std::shared_ptr<Promise>& promise,
                       std::vector<std::pair<std::string, Resident>> tensors, Duration ttl) {
  const std::scoped_lock lock(mutex_);
  if (promise->revoked) Fail(Reason::kCancelled, kRevoked);
  RequireRoom(std::ssize(tensors), *promise->owner);
  promise->owner->handles.used += std::ssize(tensors);
  const Time expires = clock_() + ttl;
  next_sweep_ = std::min(next_sweep_, expires);
  for (auto& [handle, tensor] : tensors) {
    Count(tensor, 1);
    entries_.emplace(handle, std::make_shared<Entry>(std::move(tensor), ttl, promise, expires));
    promise->handles.push_back(std::move(handle));
  }
}

void Residents::RevokeLocked(Promise& promise) {
  promise.revoked = true;
  for (const std::string& handle : std::exchange(promise.handles, {})) {
    const auto found = entries_.find(handle);
    if (found != entries_.end()) Remove(found, Reason::kHandleReleased);
  }
}

void Residents::Revoke(Promise& promise) {
  const std::scoped_lock lock(mutex_);
  RevokeLocked(promise);
}

void Residents::Revoke(const std::string& key, const Quota& caller) {
  const std::string own = KeyOf(caller, key);
  const std::scoped_lock lock(mutex_);
  // Its call may still be on the way.
  Remember(own, {Reason::kHandleReleased});
  const auto found = keys_.find(own);
  if (found == keys_.end()) return;
  if (const auto promise = found->second.lock()) RevokeLocked(*promise);
}

void Residents::Release(const std::string& handle, const Quota& caller) {
  std::shared_ptr<Entry> last_owner;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  if (const auto found = Find(handle, caller); found != entries_.end()) {
    last_owner = found->second;
    Remove(found, Reason::kHandleReleased);
  } else if (const Error why = WhyMissing(handle, caller); why.reason() == Reason::kWrongReplica) {
    throw Error(why);
  }
}

std::vector<DeviceTensor> Residents::On(const std::string& gpu) const {
  std::vector<DeviceTensor> tensors;
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, entry] : entries_) {
    const Placement& place = entry->tensor.place;
    if (!place.on_device() || place.region->segment->gpu() != gpu) continue;
    const Time last_used = entry.use_count() > 1 ? clock_() : entry->expires.load() - entry->ttl;
    tensors.push_back({handle, entry->tensor, entry->promise->owner, last_used});
  }
  std::ranges::sort(tensors, {}, &DeviceTensor::last_used);
  return tensors;
}

void Residents::Move(const std::string& handle, Placement place) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end() || WhyEnded(found->second)) return;
  Resident& tensor = found->second->tensor;
  Count(tensor, -1);
  tensor.place = std::move(place);
  Count(tensor, 1);
  ++use_.moved;
}

void Residents::Sweep() {
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  if (now < next_sweep_) return;
  next_sweep_ = now + kLongestSweepInterval;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (const std::optional<Reason> why = WhyEnded(entry->second)) {
      entry = Remove(entry, *why);
    } else {
      next_sweep_ = std::min(next_sweep_, entry->second->expires.load());
      ++entry;
    }
  }
  std::erase_if(keys_, [](const auto& key) { return key.second.expired(); });
}

ResidentUse Residents::use() const {
  const std::scoped_lock lock(mutex_);
  return use_;
}

}  // namespace linalgd
