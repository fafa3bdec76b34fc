#include "server/call/exchange.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <random>

#include "ops/operation.h"
#include "server/call/statuses.h"
#include "server/observe/log.h"
#include "server/post.h"

namespace linalgd {
namespace {

// So much of a reply is copied. The rest is sent from the arena.
constexpr int64_t kMostCopiedBytes = int64_t{64} << 10;
constexpr size_t kMostStepsOfASmallReply = 256;
// So much `info` is found to be all zeros sooner than another thread wakes.
constexpr int64_t kMostInfoOfASmallReply = int64_t{1} << 20;

// Empty for one that is too long or has other characters.
std::string PlainId(std::string_view id) {
  const bool plain =
      id.size() <= 64 && std::ranges::all_of(id, [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
      });
  return std::string(plain ? id : "");
}

std::string NewRequestId() {
  static const std::string kPrefix = Cat(std::hex, std::random_device()(), '-');
  static std::atomic<uint64_t> last = 0;
  return kPrefix + std::to_string(++last);
}

Error RoomIsComing() {
  return {Reason::kDeviceMemoryBusy,
          "tensors are leaving the GPU to make room for the call; retry shortly"};
}

// Array steps have no check. Where nothing at all was computed, nothing can be wrong.
bool IsVerified(const wire::Program& program, const Outcome& outcome, bool checks_all) {
  bool has_array_step = false;
  for (const wire::Computation& each : program.computations) {
    if (!each.plan.needs_worker()) continue;
    if (!each.plan.is_array_step()) return outcome.verified;
    has_array_step = true;
  }
  return checks_all && !has_array_step;
}

}  // namespace

std::optional<Error> Attempt(const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Reason::kHostMemoryBusy, "the server is out of memory; retry shortly");
  } catch (const std::exception& error) {
    return Error(Reason::kInternal, error.what());
  }
}

Exchange::Exchange(const Services& services, const Caller& caller)
    : services_(services),
      tenant_(caller.tenant),
      most_reply_bytes_(caller.most_reply_bytes),
      call_{.account = AccountOf(tenant_),
            .request_id = PlainId(caller.request_id),
            .group = PlainId(caller.group),
            .deadline = caller.deadline} {
  if (call_.request_id.empty()) call_.request_id = NewRequestId();
  // So that no tenant's faults count against another's call.
  if (!call_.group.empty()) call_.group += '/' + tenant_->name();
}

void Exchange::Inject(Injection injection, bool once, uint64_t seed) {
  call_.injection = injection;
  call_.inject_once = once;
  call_.corruption_seed = seed;
}

void Exchange::End() {
  request_ = {};
  staging_ = {};
  footprint_ = {};
  places_ = std::vector<Placement>();
  copies_in_.clear();
  copies_out_.clear();
  heap_.reset();
  decoding_.reset();
  seat_.reset();
}

void Exchange::Record(const std::optional<Error>& error) const {
  services_.metrics.CountRequest(op_, error ? std::optional(error->reason()) : std::nullopt,
                                 Now() - start_);
  tenant_->counts->calls.Increment();
  if (!error) return;
  const bool our_failure = CodeOf(error->reason()) == grpc::INTERNAL;
  const log::Level level = our_failure ? log::Level::kError : log::Level::kDebug;
  if (!log::Enabled(level)) return;
  log::Write(level, "call failed",
             {{"op", op_},
              {"tenant", LabelOf(*tenant_)},
              {"request_id", request_id()},
              {"reason", Name(error->reason())},
              {"detail", error->what()}});
}

int64_t Exchange::chunked_bytes() const {
  int64_t bytes = 0;
  for (const wire::Input& input : program().inputs) {
    if (request_.bindings[input.value].source == wire::Source::kChunks) bytes += input.spec.bytes();
  }
  return bytes;
}

int64_t Exchange::BytesOf(const std::vector<Copy>& copies) const {
  int64_t bytes = 0;
  for (const Copy& copy : copies) bytes += program().values[copy.value].bytes;
  return bytes;
}

int64_t Exchange::info_bytes() const {
  int64_t bytes = 0;
  for (const wire::Computation& each : program().computations) {
    const int info = each.values[kInfoTensor];
    if (info >= 0 && program().values[info].fetched) bytes += program().values[info].bytes;
  }
  return bytes;
}

bool Exchange::has_small_reply() const {
  if (program().steps.size() > kMostStepsOfASmallReply) return false;
  const int64_t outputs = request_.has_reply_to
                              ? BytesOf(copies_out_)
                              : wire::OutputBytes(request_, request_.reply_in_values);
  return outputs <= kMostCopiedBytes && info_bytes() <= kMostInfoOfASmallReply;
}

int64_t Exchange::Reply(const Outcome& outcome, v1::ComputeResponse& response) {
  const wire::Reply reply = Describe(outcome, response);
  int64_t copied = 0;
  for (const wire::Payload& payload : reply.payloads) {
    if (request_.reply_in_values) {
      wire::WriteValues(payload);
    } else {
      const bool copy = copied + std::ssize(payload.bytes) <= kMostCopiedBytes;
      if (copy) copied += std::ssize(payload.bytes);
      payload.tensor->set_data(
          wire::ToCord(payload.bytes, copy ? nullptr : OnHost(payload.value).region));
    }
  }
  const auto bytes = static_cast<int64_t>(response.ByteSizeLong());
  CheckReplySize(bytes);
  Keep(reply);
  EndStage(Stage::kReply);
  return bytes;
}

std::list<wire::Streamed> Exchange::BeginReply(const Outcome& outcome,
                                               v1::ComputeResponse& header) {
  const wire::Reply reply = Describe(outcome, header);
  std::list<wire::Streamed> tensors;
  for (const wire::Payload& payload : reply.payloads) {
    if (request_.reply_in_values) {
      wire::WriteValues(payload);
    } else {
      tensors.push_back({payload.name, payload.bytes, OnHost(payload.value).region});
    }
  }
  CheckReplySize(static_cast<int64_t>(header.ByteSizeLong()));
  Keep(reply);
  return tensors;
}

void Exchange::AbandonReply() {
  if (promise_) services_.admission.residents().Revoke(*promise_);
}

void Exchange::Label(const v1::ComputeRequest& message) { op_ = wire::OperationName(message); }

void Exchange::Decode(const v1::ComputeRequest& message) {
  const auto lookup = [&](const v1::Tensor& operand) {
    return services_.admission.residents().Use(operand.handle(), tenant_->memory).spec;
  };
  if (!message.has_rerun()) {
    request_ = wire::Decode(message, form_, lookup);
    return;
  }
  Programs::Pointer cached = services_.programs.Find(message.rerun().program(), *tenant_);
  op_ = cached->operation;
  request_ = wire::DecodeRerun(message, std::move(cached), form_, lookup);
}

void Exchange::Check(const v1::ComputeRequest& message, wire::Form form) {
  stage_start_ = Now();
  Label(message);
  form_ = form;
  Decode(message);
  Admission& admission = services_.admission;
  Borrowed borrowed = admission.Borrow(request_, *tenant_);
  staging_ = Staging(request_, borrowed, admission.device_arena(), QuotaOf(tenant_));
  footprint_ = Footprint(request_, borrowed.places, staging_);
  admission.CheckSize(request_, footprint_.need, *tenant_);
  if ((form == wire::Form::kOneMessage && !request_.has_reply_to) || request_.reply_in_values) {
    const int64_t bytes = wire::OutputBytes(request_, request_.reply_in_values);
    // A call that only keeps may be of any size, and seldom has an `info` to send.
    CheckReplySize(bytes + (most_reply_bytes_ && bytes > 0 ? info_bytes() : 0), false);
  }
  seat_ = admission.TakeSeat(tenant_);
  if (message.remember()) {
    digest_ = message.has_rerun()
                  ? message.rerun().program()
                  : services_.programs.Remember(message, request_.program, *tenant_);
  }
  if (const int64_t handles = program().kept_count(); handles > 0) {
    promise_ = admission.residents().Begin(request_.key, handles, QuotaOf(tenant_));
  }
  admission.CountBuffers(request_, borrowed.buffer_bytes, footprint_.need, *tenant_);
  places_ = std::move(borrowed.places);
  copies_in_ = std::move(borrowed.copies_in);
  copies_out_ = std::move(borrowed.copies_out);
  decoding_.reset();
}

bool Exchange::TryAdmit() {
  const auto reservation = services_.admission.TryReserve(footprint_.need, tenant_);
  if (reservation) Settle(*reservation);
  return reservation.has_value();
}

void Exchange::Wait(int64_t held_bytes, std::function<void(const std::function<void()>&)> resume) {
  const auto conclude = [this](Grant grant) {
    if (const auto* shortage = std::get_if<Shortage>(&grant)) {
      tenant_->counts->waits.Observe(ToSeconds(Now() - stage_start_));
      if (*shortage == Shortage::kMemory) services_.engine.NoteLackOfMemory(nullptr);
      if (*shortage == Shortage::kQuota) services_.engine.NoteLackOfMemory(&tenant_->account);
      throw ExplainWait(*shortage);
    }
    Settle(std::get<Reservation>(grant));
  };
  // Copying the operands is too much for the line's thread.
  const auto done = [conclude, resume = std::move(resume)](Grant grant) {
    Post([=, grant = std::move(grant)]() mutable { resume([&] { conclude(std::move(grant)); }); });
  };
  place_in_line_ = services_.admission.Wait(
      request_, *tenant_,
      {footprint_.need, QuotaOf(tenant_), tenant_->account.weight, held_bytes, deadline(), done});
}

// The host's last room may have gone to a tensor that has left the GPU for this call's sake.
Error Exchange::ExplainWait(Shortage shortage) const {
  const Error error = services_.admission.Explain(shortage, request_, footprint_.need, *tenant_);
  const int64_t wanted = staging_.homeless_bytes();
  const bool is_coming =
      error.reason() == Reason::kResidentMemoryFull && wanted > 0 &&
      (services_.mover.IsMovingFrom(staging_.gpu()) ||
       services_.admission.device_arena().HasRoom(staging_.gpu(), wanted, tenant_->memory));
  return is_coming ? RoomIsComing() : error;
}

void Exchange::Settle(const Reservation& reservation) {
  footprint_.Place(request_, reservation, places_, staging_);
  heap_ = reservation.heap;
  admitting_ = EndStage(Stage::kAdmit);
  wire::CopyOperands(request_, addresses());
  for (const auto& [value, buffer] : std::exchange(copies_in_, {})) {
    std::copy_n(buffer.data(), program().values[value].bytes, places_[value].data());
  }
  if (form_ == wire::Form::kOneMessage) EndReceiving();
}

void Exchange::Submit(std::function<void(const Outcome&)> answer, size_t supplied) {
  Call call = call_;
  call.verify = request_.verify;
  call.steps.reserve(program().computations.size());
  for (const auto& [plan, values, number] : program().computations) {
    if (!plan.needs_worker()) {
      if (const int info = values[kInfoTensor]; info >= 0) {
        std::fill_n(places_[info].data(), plan.problem.BytesOf(kInfoTensor), std::byte{0});
      }
      continue;
    }
    PlacedStep& step =
        call.steps.emplace_back(std::shared_ptr<const Plan>(request_.program, &plan));
    if (program().is_pipeline()) step.number = number;
    std::ranges::transform(values, step.tensors.begin(),
                           [&](int value) { return value < 0 ? Placement() : places_[value]; });
  }
  call_.unsupplied = own_steps_ = call.steps.size();
  staging_.Surround(program(), places_, call);
  call.unsupplied = CountUnsupplied(supplied);
  call.finish = [this, answer = std::move(answer)](Outcome outcome) {
    // This may be the engine's thread, which has no time for a large reply or a long `info`.
    if (has_small_reply() && outcome.full_gpu.empty()) {
      Reconsider(outcome);
      answer(outcome);
    } else {
      Post([this, answer, outcome = std::move(outcome)]() mutable {
        Reconsider(outcome);
        answer(outcome);
      });
    }
  };
  if (call.steps.empty()) {
    call.finish({});
  } else {
    id_ = services_.engine.Submit(std::move(call));
  }
}

void Exchange::Supply(size_t supplied) {
  if (const CallId id = id_) services_.engine.Supply(id, CountUnsupplied(supplied));
}

void Exchange::Cancel(const Error& error) const {
  if (const CallId id = id_) {
    services_.engine.Cancel(id, error);
  } else if (const Line::Id place = place_in_line_) {
    services_.admission.StopWaiting(place);
  }
}

// The scheduler has only those that need a worker.
size_t Exchange::CountUnsupplied(size_t supplied) {
  const std::vector<wire::Computation>& all = program().computations;
  for (; supplied_ < std::min(supplied, all.size()); ++supplied_) {
    if (all[supplied_].plan.needs_worker()) --call_.unsupplied;
  }
  return supplied > all.size() ? 0 : staging_.CountUnsupplied(call_.unsupplied, own_steps_);
}

void Exchange::Reconsider(Outcome& outcome) const {
  if (std::optional<Error> lost = staging_.WhyLost(program(), places_)) {
    if (lost->reason() == Reason::kDeviceMemoryBusy)
      services_.admission.device_arena().Squeeze(staging_.gpu(), 1);
    outcome.error = std::move(lost);
  } else if (outcome.unfit) {
    Problem problem = outcome.unfit->problem;
    problem.kind.matrices = outcome.unfit->LongestShape();
    if (services_.mover.Relieve(outcome.full_gpu, problem)) outcome.error = RoomIsComing();
  }
}

wire::Reply Exchange::Describe(const Outcome& outcome, v1::ComputeResponse& response) {
  tenant_->counts->waits.Observe(ToSeconds(admitting_ + outcome.queued));
  if (outcome.error) throw Error(*outcome.error);
  Metrics& metrics = services_.metrics;
  metrics.TimeStage(Stage::kQueue, outcome.queued);
  metrics.TimeStage(Stage::kCompute, outcome.computed);
  stage_start_ = Now();

  for (const auto& [value, buffer] : copies_out_) {
    std::copy_n(places_[value].data(), program().values[value].bytes, buffer.data());
  }
  int64_t bytes_in = 0;
  for (size_t index = 0; index < places_.size(); ++index) {
    const wire::Value& value = program().values[index];
    if (value.origin == wire::Origin::kCaller) bytes_in += value.bytes;
    // Other calls can have the room while the reply travels.
    if (!value.fetched && !value.kept) places_[index] = {};
  }
  wire::Reply reply = wire::Describe(request_, addresses(), response);
  for (const wire::Kept& kept : reply.kept)
    kept.tensor->set_handle(services_.admission.residents().NewHandle());
  for (size_t step = 0; step < reply.tallies.size(); ++step) {
    const wire::Computation* computation = program().ComputationOf(step);
    for (size_t cause = 0; computation != nullptr && cause < kCauseNames.size(); ++cause) {
      const int64_t count = reply.tallies[step].at(cause);
      if (count == 0) continue;
      metrics.CountMatrices(computation->plan.operation->name, static_cast<Cause>(cause), count);
    }
  }
  metrics.CountBytes(bytes_in, wire::OutputBytes(request_, false));

  if (!digest_.empty()) response.set_program(digest_);
  v1::Execution& execution = *response.mutable_execution();
  execution.mutable_devices()->Assign(outcome.devices.begin(), outcome.devices.end());
  execution.set_attempts(outcome.attempts);
  execution.set_admit_seconds(ToSeconds(admitting_));
  execution.set_receive_seconds(ToSeconds(receiving_));
  execution.set_queue_seconds(ToSeconds(outcome.queued));
  execution.set_compute_seconds(ToSeconds(outcome.computed));
  execution.set_request_id(call_.request_id);
  execution.set_verified(
      IsVerified(program(), outcome, request_.verify || services_.verify == Verify::kAll));
  return reply;
}

void Exchange::Keep(const wire::Reply& reply) {
  if (!promise_) return;
  std::vector<std::pair<std::string, Resident>> tensors;
  tensors.reserve(reply.kept.size());
  for (const auto& [output, tensor] : reply.kept) {
    tensors.emplace_back(tensor->handle(), Resident{output->spec, places_[output->value]});
  }
  const auto& ttl = request_.ttl_seconds;
  services_.admission.residents().Commit(promise_, std::move(tensors),
                                         ttl ? FromSeconds(*ttl) : services_.limits.handle_ttl);
}

void Exchange::CheckReplySize(int64_t bytes, bool framed) const {
  // The carrier has left as much again for the framing.
  if (most_reply_bytes_ && bytes > *most_reply_bytes_ * (framed ? 2 : 1)) {
    Fail(Reason::kReplyTooLarge, program().Describe(), ": the reply takes ", FormatBytes(bytes),
         ", but may take ", FormatBytes(*most_reply_bytes_), " this way; use Compute");
  }
  const int64_t most = services_.limits.max_message_bytes;
  if (bytes <= most) return;
  Fail(Reason::kReplyTooLarge, program().Describe(), ": the reply takes ", FormatBytes(bytes),
       ", but --max-message-size is ", FormatBytes(most), "; use ComputeStream",
       request_.reply_in_values ? " and ENCODING_DATA" : "");
}

Error Exchange::WhyGone() const {
  if (Now() + kDeadlineSlack >= call_.deadline) {
    return {Reason::kDeadlineExceeded, "the call's deadline has passed"};
  }
  return {Reason::kCancelled, "the client has gone"};
}

std::vector<std::byte*> Exchange::addresses() const {
  std::vector<std::byte*> addresses(places_.size());
  for (size_t value = 0; value < places_.size(); ++value) addresses[value] = OnHost(value).data();
  return addresses;
}

Duration Exchange::EndStage(Stage stage) {
  const Time now = Now();
  const Duration duration = now - std::exchange(stage_start_, now);
  services_.metrics.TimeStage(stage, duration);
  return duration;
}

}  // namespace linalgd
