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

std::string TokenIf(bool needed) { return needed ? absl::BytesToHexString(NewSecret()) : ""; }

struct Dispatcher {
  Connections& connections;
  Scope& scope;
  const Call& call;
  const RunOptions& options;
  const v1::Limits& limits;
  Parts parts;
  Assembly assembly{call};
  const std::string group = TokenIf(parts.is_cut());  // Says that the parts are one call.
  // These two change only in a call that keeps something, which has one lane.
  std::string key = TokenIf(std::ranges::any_of(call.program.slots, &Slot::kept));
  std::shared_ptr<Replica> replica{};
  bool goes_home = false;  // It keeps something, and has no handle that chooses its replica.
  std::mutex mutex{};      // Guards `parts.Next()`, and the next.
  std::exception_ptr first_error{};

  PipelineResult Run() && {
    for (const Tensor& operand : call.bindings)
      if (!replica && operand.remote()) replica = operand.remote()->replica;
    goes_home = !key.empty() && !replica;
    const int64_t lanes =
        std::min(parts.useful_lanes(), kLanesPerConnection * connections.options().connections);
    std::vector<std::jthread> others;
    while (std::ssize(others) + 1 < lanes) others.emplace_back([this] { Lane(); });
    Lane();
    others.clear();
    try {
      if (first_error) std::rethrow_exception(first_error);
    } catch (const RpcError& error) {
      // With a reason the server has answered, and kept nothing.
      if (error.reason().empty() && replica && !key.empty()) replica->Abandon(key, true);
      // The server may have come back with lower limits than those that the call was cut to.
      if (error.code() == grpc::RESOURCE_EXHAUSTED) connections.ForgetLimits();
      const int step = error.step().value_or(-1) - call.program.added_steps;
      throw RpcError({error.code(), error.details()}, error.reason(),
                     call.pipeline != 0 && step >= 0 ? std::optional(step) : std::nullopt,
                     error.pushback_ms());
    }
    return std::move(assembly).Finish();
  }

  void Lane() try {
    Connection& bulk = connections.ForBulk();
    while (const std::optional<Part> part = NextPart()) scope.Retry([&] { Attempt(*part, bulk); });
  } catch (...) {
    const std::scoped_lock lock(mutex);
    if (!first_error) first_error = std::current_exception();
    scope.Cancel();
  }

  std::optional<Part> NextPart() {
    const std::scoped_lock lock(mutex);
    return first_error ? std::nullopt : parts.Next();
  }

  void Attempt(const Part& part, Connection& bulk) {
    if (goes_home) {
      const std::shared_ptr<Replica> home = connections.Home(scope);
      if (replica && home != replica) {
        replica->Abandon(key, true);
        // The new connection may lead to the server that has released the old.
        key = TokenIf(true);
      }
      replica = home;
    }
    const auto send = [&](v1::ComputeRequest request) { return Send(part, bulk, request); };
    const bool caches = call.pipeline != 0 && limits.program_cache_bytes() > 0;
    try {
      ProgramCache& programs = connections.programs();
      assembly.Count(part, caches ? programs.Send(call, Encode(call.program, part), send)
                                  : send(Encode(call.program, part)));
    } catch (const RpcError& error) {
      if (goes_home && error.code() == grpc::UNAVAILABLE && !replica->IsServing())
        connections.GiveUpHome(replica);
      throw;
    }
  }

  v1::ComputeResponse Send(const Part& part, Connection& bulk, v1::ComputeRequest& request) {
    if (options.verify) request.set_verify(true);
    if (!key.empty()) request.mutable_keep()->set_key(key);
    // A server without such memory may not know the field.
    if (!key.empty() && options.on_device && limits.device_memory_bytes() > 0)
      request.mutable_keep()->set_on_device(true);
    if (!key.empty() && options.ttl)
      request.mutable_keep()->set_ttl_seconds(std::chrono::duration<double>(*options.ttl).count());
    const Size size = Measure(call.program, part);
    const bool small = size.traffic() + static_cast<int64_t>(request.ByteSizeLong()) <=
                       std::min(kLargestSmallBytes, limits.max_message_bytes() / 2);
    const std::vector<wire::Streamed> chunked = Bind(call, part, small, request);
    const auto quick = small && !replica ? connections.ForSmallCall() : nullptr;
    Connection& connection = replica ? replica->connection() : quick ? *quick : bulk;
    v1::ComputeResponse reply = connection.Carry(
        scope, {request, small, chunked, size.returned, group, limits,
                [&](const auto& header) { return assembly.Expect(part, header, replica); }});
    if (small) scope.Transferred(size.traffic());
    return reply;
  }
};

}  // namespace

PipelineResult Dispatch(Connections& connections, Scope& scope, Call call,
                        const RunOptions& options) {
  call.ChooseOutputs(options);
  const auto limits = connections.Limits(scope);
  const Shape batch = FindBatch(call.program);
  SendRepeatsOnce(call, limits->max_pipeline_steps());
  return Dispatcher{connections, scope, call, options, *limits, {call.program, batch, *limits}}
      .Run();
}

}  // namespace linalgd::detail
