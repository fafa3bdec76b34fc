#include "client/cpp/carriers/many_stream.h"

#include <algorithm>

namespace linalgd::detail {
namespace {

// The API's limits on one message.
constexpr int kMostEntries = 128;
constexpr int64_t kMostManyBytes = int64_t{1} << 20;
// What an entry takes besides its data, at most.
constexpr size_t kEntryFramingBytes = 80;
// A message costs the server far more than a further call in it. So while it has some still to
// read, calls gather for the next. Long calls look the same, so none is held for long.
constexpr size_t kMostUnreadMessages = 2;
constexpr auto kLongestHold = std::chrono::milliseconds(2);

}  // namespace

ManyStream::ManyStream(Stub& stub, const std::string& token, int64_t max_message_bytes)
    : max_message_bytes_(std::min(max_message_bytes, kMostManyBytes)) {
  Authorize(context_, token);
  stub.async()->ComputeMany(&context_, this);
  AddHold();
  StartRead(&incoming_);
  StartCall();
}

ManyStream::~ManyStream() {
  context_.TryCancel();
  ended_.wait();
}

bool ManyStream::has_ended() const {
  return ended_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

std::optional<v1::ManyAnswer> ManyStream::Ask(const Scope& scope, v1::ManyCall call) {
  Promise promise;
  auto answer = promise.get_future();
  std::unique_lock lock(mutex_);
  if (is_retired_) return std::nullopt;
  const uint64_t id = ++last_id_;
  call.set_id(id);
  unanswered_.emplace(id, std::move(promise));
  unsent_.push_back(std::move(call));
  bool is_waiting = is_writing_ || unsent_.size() > 1 || HoldsCallsBack();
  Advance(std::move(lock));

  const std::stop_callback cancel(scope.cancellation(), [&] { Withdraw(id); });
  while (is_waiting && Clock::now() + kLongestHold < scope.deadline()) {
    is_waiting = answer.wait_for(kLongestHold) == std::future_status::timeout && Hurry(id);
  }
  if (is_waiting) Hurry(id);
  if (scope.deadline() != Clock::time_point::max() &&
      answer.wait_until(scope.deadline()) == std::future_status::timeout) {
    Withdraw(id);
  }
  return answer.get();
}

void ManyStream::Retire() {
  std::unique_lock lock(mutex_);
  is_retired_ = true;
  Advance(std::move(lock));
}

void ManyStream::Withdraw(uint64_t id) {
  std::unique_lock lock(mutex_);
  auto call = unanswered_.extract(id);
  if (!call) return;
  call.mapped().set_value(std::nullopt);
  if (std::erase_if(unsent_, [&](const v1::ManyCall& each) { return each.id() == id; }) == 0)
    withdrawn_.push_back(id);
  Advance(std::move(lock));
}

bool ManyStream::Hurry(uint64_t id) {
  std::unique_lock lock(mutex_);
  if (unsent_.empty() || unsent_.front().id() > id) return false;
  unread_.clear();
  Advance(std::move(lock));
  return true;
}

bool ManyStream::HoldsCallsBack() const {
  return unread_.size() >= kMostUnreadMessages && !is_retired_ && unsent_.size() < kMostEntries;
}

void ManyStream::Advance(std::unique_lock<std::mutex> lock) {
  if (is_writing_ || !has_hold_) return;
  if (!can_write_) {
    has_hold_ = false;
    lock.unlock();
    RemoveHold();
  } else if ((!unsent_.empty() && !HoldsCallsBack()) || !withdrawn_.empty()) {
    is_writing_ = true;
    FillMessage();
    if (outgoing_.calls_size() > 0) unread_.push_back(outgoing_.calls(0).id());
    lock.unlock();
    StartWrite(&outgoing_);
  } else if (is_retired_ && unanswered_.empty()) {
    is_writing_ = true;
    lock.unlock();
    StartWritesDone();
  }
}

void ManyStream::FillMessage() {
  outgoing_.Clear();
  size_t bytes = 0;
  for (int entries = 0; entries < kMostEntries; ++entries) {
    if (withdrawn_.empty() && unsent_.empty()) return;
    bytes += kEntryFramingBytes + (withdrawn_.empty() ? unsent_.front().data().size() : 0);
    if (entries > 0 && bytes > max_message_bytes_) return;
    if (withdrawn_.empty()) {
      *outgoing_.add_calls() = std::move(unsent_.front());
      unsent_.pop_front();
    } else {
      outgoing_.add_cancel(withdrawn_.back());
      withdrawn_.pop_back();
    }
  }
}

void ManyStream::OnWriteDone(bool ok) {
  std::unique_lock lock(mutex_);
  is_writing_ = false;
  can_write_ &= ok;
  is_retired_ |= !ok;
  Advance(std::move(lock));
}

void ManyStream::OnReadDone(bool ok) {
  v1::ComputeManyResponse message;
  if (ok) message.Swap(&incoming_);
  std::vector<std::pair<Promise, v1::ManyAnswer*>> answered;
  answered.reserve(message.answers_size());
  std::unique_lock lock(mutex_);
  for (v1::ManyAnswer& answer : *message.mutable_answers()) {
    while (!unread_.empty() && unread_.front() <= answer.id()) unread_.pop_front();
    if (auto call = unanswered_.extract(answer.id()))
      answered.emplace_back(std::move(call.mapped()), &answer);
  }
  can_write_ &= ok;
  is_retired_ |= !ok || message.closing();
  Advance(std::move(lock));
  // First, since waking the callers takes long.
  if (ok) StartRead(&incoming_);
  for (auto& [promise, answer] : answered) promise.set_value(std::move(*answer));
}

void ManyStream::OnDone(const grpc::Status& /*status*/) {
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [id, promise] : std::exchange(unanswered_, {})) promise.set_value(std::nullopt);
  }
  // The stream may be destroyed as soon as this is set.
  std::promise<void>(std::move(end_)).set_value();
}

}  // namespace linalgd::detail
