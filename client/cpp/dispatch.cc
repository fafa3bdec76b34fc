#include "client/cpp/dispatch.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <thread>

#include "base/secrets.h"
#include "client/cpp/assembly.h"
#include "client/cpp/encoding.h"
#include "client/cpp/passes.h"
#include "client/cpp/replica.h"

namespace linalgd::detail {
namespace {

// A larger part goes by stream, which gRPC moves faster.
constexpr int64_t kLargestSmallBytes = int64_t{256} << 10;
// While one part of a connection is on the wire, another is computed and a third comes back.
constexpr int64_t kLanesPerConnection = 3;

class Dispatcher {
 public:
  Dispatcher(Connections& connections, Scope& scope, const Call& call, const RunOptions& options,
             const v1::Limits& limits, Shape batch)
      : connections_(connections),
        scope_(scope),
        call_(call),
        options_(options),
        limits_(limits),
        parts_(call.program, std::move(batch), limits),
        assembly_(call) {
    for (const Tensor& operand : call.bindings) {
      if (!replica_ && operand.remote()) replica_ = operand.remote()->replica;
    }
    if (std::ranges::any_of(call.program.slots, &Slot::kept)) key_ = NewToken();
    if (parts_.is_cut()) group_ = NewToken();
    goes_home_ = !key_.empty() && !replica_;
  }

  PipelineResult Run() && {
    const int64_t lanes =
        std::min(parts_.useful_lanes(), kLanesPerConnection * connections_.options().connections);
    std::vector<std::jthread> others;
    while (std::ssize(others) + 1 < lanes) others.emplace_back([this] { Lane(); });
    Lane();
    others.clear();
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const RpcError& error) {
      // With a reason the server has answered, and kept nothing.
      if (error.reason().empty() && replica_ && !key_.empty()) replica_->Abandon(key_, true);
      // The server may have come back with lower limits than those that the call was cut to.
      if (error.code() == grpc::RESOURCE_EXHAUSTED) connections_.ForgetLimits();
      const int step = error.step().value_or(-1) - call_.program.added_steps;
      throw RpcError({error.code(), error.details()}, error.reason(),
                     call_.pipeline != 0 && step >= 0 ? std::optional(step) : std::nullopt,
                     error.pushback_ms());
    }
    return std::move(assembly_).Finish();
  }

 private:
  static std::string NewToken() { return absl::BytesToHexString(NewSecret()); }

  void Lane() try {
    Connection& bulk = connections_.ForBulk();
    while (const std::optional<Part> part = NextPart()) scope_.Retry([&] { Attempt(*part, bulk); });
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = std::current_exception();
    scope_.Cancel();
  }

  std::optional<Part> NextPart() {
    const std::scoped_lock lock(mutex_);
    return error_ ? std::nullopt : parts_.Next();
  }

  void Attempt(const Part& part, Connection& bulk) {
    if (goes_home_) {
      const std::shared_ptr<Replica> home = connections_.Home(scope_);
      if (replica_ && home != replica_) {
        replica_->Abandon(key_, true);
        key_ = NewToken();  // The new connection may lead to the server that has released the old.
      }
      replica_ = home;
    }
    const auto send = [&](v1::ComputeRequest request) { return Send(part, bulk, request); };
    const bool caches = call_.pipeline != 0 && limits_.program_cache_bytes() > 0;
    try {
      ProgramCache& programs = connections_.programs();
      assembly_.Count(part, caches ? programs.Send(call_, Encode(call_.program, part), send)
                                   : send(Encode(call_.program, part)));
    } catch (const RpcError& error) {
      if (goes_home_ && error.code() == grpc::UNAVAILABLE && !replica_->IsServing())
        connections_.GiveUpHome(replica_);
      throw;
    }
  }

  v1::ComputeResponse Send(const Part& part, Connection& bulk, v1::ComputeRequest& request) {
    if (options_.verify) request.set_verify(true);
    if (!key_.empty()) request.mutable_keep()->set_key(key_);
    if (!key_.empty() && options_.ttl)
      request.mutable_keep()->set_ttl_seconds(std::chrono::duration<double>(*options_.ttl).count());
    const Size size = Measure(call_.program, part);
    const bool small = size.traffic() + static_cast<int64_t>(request.ByteSizeLong()) <=
                       std::min(kLargestSmallBytes, limits_.max_message_bytes() / 2);
    const std::vector<wire::Streamed> chunked = Bind(call_, part, small, request);
    const auto quick = small && !replica_ ? connections_.ForSmallCall() : nullptr;
    Connection& connection = replica_ ? replica_->connection() : quick ? *quick : bulk;
    v1::ComputeResponse reply = connection.Carry(
        scope_, {request, small, chunked, size.returned, group_, limits_,
                 [&](const auto& header) { return assembly_.Expect(part, header, replica_); }});
    if (small) scope_.Transferred(size.traffic());
    return reply;
  }

  Connections& connections_;
  Scope& scope_;
  const Call& call_;
  const RunOptions& options_;
  const v1::Limits& limits_;
  Parts parts_;
  Assembly assembly_;
  std::string group_;  // Tells the server that the parts are one call.
  // These two change only in a call that keeps something, which has one lane.
  std::string key_;
  std::shared_ptr<Replica> replica_;
  bool goes_home_ = false;  // It keeps something, and has no handle that chooses its replica.
  std::mutex mutex_;        // Guards `parts_.Next()`, and the next.
  std::exception_ptr error_;
};

}  // namespace

PipelineResult Dispatch(Connections& connections, Scope& scope, Call call,
                        const RunOptions& options) {
  call.ChooseOutputs(options);
  const v1::Limits limits = connections.Limits(scope);
  Shape batch = FindBatch(call.program);
  SendRepeatsOnce(call, limits.max_pipeline_steps());
  return Dispatcher(connections, scope, call, options, limits, std::move(batch)).Run();
}

}  // namespace linalgd::detail
