#include "client/cpp/scope.h"

#include <absl/strings/numbers.h>

#include <condition_variable>
#include <mutex>

namespace linalgd::detail {

void Authorize(grpc::ClientContext& context, const std::string& token) {
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
}

Scope::Scope(const ClientOptions& client, const RunOptions& options)
    : client_(client), on_transfer_(options.on_transfer) {
  const auto time = options.timeout.value_or(client.timeout);
  if (time.count() > 0 && time < std::chrono::years(10)) deadline_ = Clock::now() + time;
}

void Scope::Check() const {
  if (stop_.stop_requested()) throw RpcError({grpc::CANCELLED, "the call was cancelled"}, "");
  if (Clock::now() >= deadline_) throw RpcError({grpc::DEADLINE_EXCEEDED, "Deadline Exceeded"}, "");
}

void Scope::Retry(absl::FunctionRef<void()> attempt) const {
  for (Retries retries(client_, deadline_);; Check()) {
    try {
      attempt();
      return;
    } catch (const RpcError& error) {
      const auto wait = retries.WaitAfter(error, Clock::now());
      if (!wait) throw;
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, cancellation(), *wait, [] { return false; });
    }
  }
}

void Scope::Rpc(const std::string& group,
                absl::FunctionRef<grpc::Status(grpc::ClientContext&)> rpc) const {
  grpc::ClientContext context;
  context.set_deadline(deadline_);
  Authorize(context, token());
  if (!group.empty()) context.AddMetadata("x-call-group", group);
  const std::stop_callback cancel(cancellation(), [&] { context.TryCancel(); });
  const grpc::Status status = rpc(context);
  if (status.ok()) return;
  const auto text = [&trailers = context.GetServerTrailingMetadata()](const char* name) {
    const auto found = trailers.find(name);
    return found == trailers.end() ? "" : std::string(found->second.data(), found->second.size());
  };
  const auto number = [&](const char* name) {
    int value = 0;
    return absl::SimpleAtoi(text(name), &value) ? std::optional(value) : std::nullopt;
  };
  throw RpcError(status, text("linalgd-reason"), number("linalgd-step"),
                 number("grpc-retry-pushback-ms"));
}

}  // namespace linalgd::detail
