#pragma once

#include <absl/functional/function_ref.h>

#include <stop_token>

#include "client/cpp/retries.h"
#include "linalgd/v1/service.grpc.pb.h"

namespace linalgd::detail {

using Stub = v1::LinearAlgebraService::Stub;

void Authorize(grpc::ClientContext& context, const std::string& token);

// What the RPCs of one call share: a token, a deadline, being cancelled, and a watcher. It is
// thread-safe, and its methods throw RpcError.
class Scope {
 public:
  explicit Scope(const ClientOptions& client, const RunOptions& options = {});

  const std::string& token() const { return client_.token; }
  Clock::time_point deadline() const { return deadline_; }
  std::stop_token cancellation() const { return stop_.get_token(); }
  void Cancel() { stop_.request_stop(); }
  // Throws if the call is cancelled or its deadline has passed.
  void Check() const;
  void Transferred(int64_t bytes) const {
    if (on_transfer_) on_transfer_(bytes);
  }

  void Retry(absl::FunctionRef<void()> attempt) const;
  // These two make one attempt. `group` is the header `x-call-group`, if there is one.
  void Rpc(const std::string& group,
           absl::FunctionRef<grpc::Status(grpc::ClientContext&)> rpc) const;
  template <class AnyStub, class Question, class Answer>
  Answer Ask(AnyStub& stub,
             grpc::Status (AnyStub::*method)(grpc::ClientContext*, const Question&, Answer*),
             const Question& question = {}, const std::string& group = "") const {
    Answer answer;
    Rpc(group, [&](auto& context) { return (stub.*method)(&context, question, &answer); });
    return answer;
  }

 private:
  const ClientOptions& client_;
  const std::function<void(int64_t)> on_transfer_;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::stop_source stop_;
};

}  // namespace linalgd::detail
