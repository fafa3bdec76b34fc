#include "server/rpc/many_stream.h"

#include "server/rpc/metadata.h"
#include "server/rpc/parse.h"

namespace linalgd {
namespace {

constexpr int64_t kLargestManyMessage = int64_t{1} << 20;
// For calls that were on their way when the client was asked to close.
constexpr Duration kClosingGrace = std::chrono::seconds(1);
// So small a message needs no seats while it is written. Its caller may call again before gRPC has
// told us that it left.
constexpr int64_t kLargestSeatlessLetter = int64_t{16} << 10;
// gRPC lets a stream outlast its connection's age, so each lasts only this part of that.
constexpr int kStreamsInAConnectionsAge = 10;
constexpr int64_t kStreamsForEachConnection = 4;

}  // namespace

ManyStream::ManyStream(const Services& services, grpc::ServerContextBase& context,
                       Identify identify, Refuse refuse)
    : services_(services),
      context_(context),
      identify_(std::move(identify)),
      refuse_(std::move(refuse)),
      deadline_(DeadlineOf(context)) {}

void ManyStream::Start(Watchdog& watchdog, const TenantPtr& tenant,
                       const std::optional<Error>& refusal) {
  Lock lock(mutex_);
  self_ = shared_from_this();
  transfer_.emplace(watchdog, context_, tenant);
  error_ = refusal;
  takes_calls_ = !refusal;
  Advance(std::move(lock));
}

void ManyStream::OnReadDone(bool came) {
  Lock lock(mutex_);
  reading_ = false;
  takes_calls_ &= came;
  if (takes_calls_) {
    taking_ = true;
    lock.unlock();
    const std::optional<Error> error =
        Attempt([&] { services_.engine.Gather([&] { TakeMessage(); }); });
    lock.lock();
    taking_ = false;
    error_ = error;
    takes_calls_ &= !error;
  }
  Advance(std::move(lock));
}

void ManyStream::TakeMessage() {
  const TenantPtr tenant = identify_();
  if (std::cmp_greater(incoming_.Length(), kLargestManyMessage)) {
    Reject("a message of ComputeMany may have ", FormatBytes(kLargestManyMessage));
  }
  const auto message = Parse<v1::ComputeManyRequest>(incoming_);
  wire::RefuseUnknown(message);
  if (message.calls_size() + message.cancel_size() > wire::kMostCallsInAMessage) {
    Reject("a message may have ", wire::kMostCallsInAMessage, " calls and cancellations");
  }
  for (const v1::ManyCall& each : message.calls()) {
    wire::RefuseUnknown(each);
    const auto call = std::make_shared<CallAmongMany>(services_, tenant, deadline_, each,
                                                      std::bind_front(&ManyStream::Answer, self_));
    Lock lock(mutex_);
    if (gone_) return;
    if (!calls_.emplace(each.id(), call).second) Reject("two calls have the id ", each.id());
    lock.unlock();
    call->Start(each.data());
  }
  for (const uint64_t id : message.cancel()) {
    Lock lock(mutex_);
    const auto found = calls_.find(id);
    if (found == calls_.end()) continue;
    const std::shared_ptr<CallAmongMany> call = found->second;
    lock.unlock();
    call->Cancel();
  }
}

void ManyStream::Answer(v1::ManyAnswer answer, Admission::Seat seat) {
  const auto bytes = static_cast<int64_t>(answer.ByteSizeLong());
  Lock lock(mutex_);
  calls_.erase(answer.id());
  if (outbox_.empty() || outbox_.back().bytes + bytes > kLargestManyMessage / 2) {
    outbox_.emplace_back();
  }
  Letter& letter = outbox_.back();
  *letter.message.add_answers() = std::move(answer);
  letter.bytes += bytes;
  letter.seats.push_back(std::move(seat));
  ++unsent_answers_;
  Advance(std::move(lock));
}

void ManyStream::Advance(Lock lock) {
  if (finished_ || !transfer_) return;
  auto& transfer = *transfer_;
  if (gone_) outbox_.clear();
  // A client that leaves its answers unread gets no further call in.
  if (takes_calls_ && !reading_ && !taking_ && unsent_answers_ <= wire::kMostCallsInAMessage) {
    reading_ = true;
    StartRead(&incoming_);
  }
  if (writing_) return;
  if (!outbox_.empty()) {
    transfer.Expect(outbox_.front().bytes);
    Letter& letter = writing_.emplace(std::move(outbox_.front()));
    outbox_.pop_front();
    unsent_answers_ -= letter.message.answers_size();
    if (letter.bytes <= kLargestSeatlessLetter) letter.seats.clear();
    lock.unlock();
    StartWrite(&letter.message);
  } else if (!takes_calls_ && !taking_ && calls_.empty()) {
    finished_ = true;
    transfer_.reset();
    lock.unlock();
    Finish(error_ ? refuse_(*error_) : grpc::Status::OK);
  }
}

void ManyStream::OnWriteDone(bool left) {
  if (!left) OnCancel();
  Lock lock(mutex_);
  writing_.reset();
  if (transfer_) transfer_->Pause();
  Advance(std::move(lock));
}

void ManyStream::OnCancel() {
  Calls calls;
  Lock lock(mutex_);
  gone_ = true;
  takes_calls_ = false;
  for (const auto& [id, call] : calls_) calls.push_back(call);
  Advance(std::move(lock));
  for (const auto& call : calls) call->Cancel();
}

void ManyStream::OnDone() { self_.reset(); }

void ManyStream::Tend(Time now, bool close) {
  Calls overdue;
  Lock lock(mutex_);
  for (const auto& [id, call] : calls_) {
    if (call->is_overdue(now)) overdue.push_back(call);
  }
  if (close && takes_calls_ && !closing_since_) {
    closing_since_ = now;
    if (outbox_.empty()) outbox_.emplace_back();
    outbox_.front().message.set_closing(true);
  }
  if (closing_since_ && now - *closing_since_ >= kClosingGrace) takes_calls_ = false;
  Advance(std::move(lock));
  for (const auto& call : overdue) call->Cancel();
}

ManyStreams::ManyStreams(const Limits& limits, Duration connection_age)
    : most_(kStreamsForEachConnection * limits.max_connections),
      life_(connection_age / kStreamsInAConnectionsAge) {}

void ManyStreams::Add(const std::shared_ptr<ManyStream>& stream) {
  const std::scoped_lock lock(mutex_);
  if (streams_.size() >= most_) std::erase_if(streams_, [](auto& one) { return one.expired(); });
  if (streams_.size() >= most_) {
    Fail(Reason::kTooManyCalls, "the server has its ", most_,
         " ComputeMany streams (--max-connections); use Compute");
  }
  streams_.push_back(stream);
}

void ManyStreams::Stop() {
  TendAt(Now(), true);
  TendAt(Now() + kClosingGrace, true);
}

void ManyStreams::TendAt(Time now, bool draining) {
  std::vector<std::shared_ptr<ManyStream>> open;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(streams_, [&](const std::weak_ptr<ManyStream>& one) {
      if (auto stream = one.lock()) open.push_back(std::move(stream));
      return one.expired();
    });
  }
  for (const auto& stream : open) stream->Tend(now, draining || now - stream->opened() >= life_);
}

}  // namespace linalgd
