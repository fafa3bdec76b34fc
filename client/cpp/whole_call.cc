#include "client/cpp/whole_call.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "client/cpp/prepare.h"
#include "client/cpp/remote.h"
#include "client/cpp/replica.h"
#include "client/cpp/stream.h"
#include "core/secrets.h"
#include "core/text.h"

namespace linalgd::detail {
namespace {

// Makes room for the tensors that a reply's header announces.
class Inbox {
 public:
  Inbox(const v1::ComputeRequest& request, std::shared_ptr<Replica> replica)
      : request_(request), replica_(std::move(replica)) {}

  PipelineResult Expect(const v1::ComputeResponse& reply) {
    result_.execution = reply.execution();
    if (!request_.has_pipeline()) ExpectStep(reply, "");
    for (const v1::ComputeResponse& step : reply.steps())
      ExpectStep(step, Cat(result_.steps.size(), '.'));
    if (std::ssize(result_.steps) != std::max(request_.pipeline().steps_size(), 1)) RefuseReply();
    return std::move(result_);
  }

  Receiver receiver;

 private:
  void ExpectStep(const v1::ComputeResponse& reply, const std::string& prefix) {
    Result& step = result_.steps.emplace_back(
        Result{.failure_count = reply.failure_count(),
               .failures = {reply.failures().begin(), reply.failures().end()},
               .execution = result_.execution});
    if (reply.has_info()) step.info = Room(prefix + "info", reply.info());
    for (const auto& [name, tensor] : reply.outputs()) {
      const bool kept = !tensor.handle().empty();
      if (kept) {
        auto& into = request_.has_pipeline() ? result_.kept : step.outputs;
        into.emplace(prefix + name,
                     Tensor(tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()},
                            std::make_shared<Remote>(tensor.handle(), replica_)));
      }
      if (!kept || std::ranges::count(request_.pipeline().fetch(), prefix + name) > 0) {
        step.outputs.emplace(name, Room(prefix + name, tensor));
      }
    }
  }

  Tensor Room(const std::string& name, const v1::Tensor& tensor) {
    const TensorSpec spec{static_cast<DType>(tensor.dtype()),
                          {tensor.shape().begin(), tensor.shape().end()}};
    if (!spec.present() || !v1::DType_IsValid(tensor.dtype()) || !Fits(spec) || spec.bytes() < 0)
      RefuseReply();
    const std::shared_ptr<std::byte[]> block(new std::byte[spec.bytes()]);
    const std::span bytes(block.get(), spec.bytes());
    receiver.Await(name, bytes);
    return {tensor.dtype(), spec.shape, bytes, block};
  }

  const v1::ComputeRequest& request_;
  const std::shared_ptr<Replica> replica_;
  PipelineResult result_;
};

}  // namespace

WholeCall::WholeCall(const Pipeline& pipeline, const RunOptions& options)
    : header_(pipeline.header_), operands_(pipeline.operands_), pipeline_(pipeline.id_) {
  if (options.keep_all || !options.keep.empty()) {
    throw std::invalid_argument("Pipeline::Keep() says what a pipeline keeps");
  }
  header_.set_verify(options.verify);
  CompleteKeep(options);
}

WholeCall::WholeCall(const Request& request, const RunOptions& options) {
  Prepared prepared = Prepare(request);
  header_ = std::move(prepared.header);
  if (options.verify) header_.set_verify(true);
  for (int index = 0; index < kMaxOperands; ++index) {
    if (const Tensor& operand = prepared.operands.at(index))
      Attach(operand, prepared.plan.NameOf(index));
  }
  if (options.keep_all) {
    header_.mutable_keep();
  } else if (!options.keep.empty()) {
    header_.mutable_keep()->mutable_outputs()->Assign(options.keep.begin(), options.keep.end());
  }
  CompleteKeep(options);
}

WholeCall WholeCall::Upload(const Tensor& tensor, const RunOptions& options) {
  if (!tensor || tensor.remote())
    throw std::invalid_argument("Upload() takes a tensor that has its elements");
  WholeCall call;
  call.header_.mutable_upload();
  call.header_.mutable_keep();
  call.Attach(tensor, "a");
  call.CompleteKeep(options);
  return call;
}

WholeCall WholeCall::Download(const Tensor& resident) {
  if (resident.handle().empty()) throw std::invalid_argument("Download() takes a resident tensor");
  WholeCall call;
  call.header_.mutable_download();
  call.Attach(resident, "a");
  return call;
}

bool WholeCall::Suits(const Request& request, const RunOptions& options) {
  return options.keep_all || !options.keep.empty() ||
         std::ranges::any_of(request.operands, [](const auto& operand) {
           return operand.second.remote() != nullptr;
         });
}

void WholeCall::Attach(const Tensor& operand, std::string_view name) {
  if (operand.remote() && !operand.remote()->is_resident()) {
    throw std::invalid_argument(
        Cat('`', name, "` is an output in a pipeline, and of no use outside it"));
  }
  v1::Tensor& message = OperandIn(header_, name);
  SetSpec(operand, message);
  message.set_handle(operand.handle());
  operands_.emplace(name, operand);
}

void WholeCall::CompleteKeep(const RunOptions& options) {
  if (!header_.has_keep()) return;
  if (options.ttl)
    header_.mutable_keep()->set_ttl_seconds(std::chrono::duration<double>(*options.ttl).count());
}

PipelineResult WholeCall::Run(Connections& connections, Scope& scope) && {
  std::shared_ptr<Replica> replica;
  for (const auto& [name, operand] : operands_) {
    if (!replica && operand.remote()) replica = operand.remote()->replica();
  }
  const bool is_bound = replica != nullptr;
  const int64_t most_bytes = connections.Limits(scope).max_message_bytes();
  const auto draw_key = [&] {
    if (header_.has_keep()) header_.mutable_keep()->set_key(absl::BytesToHexString(NewSecret()));
  };
  draw_key();
  const auto abandon = [&] {
    v1::ReleaseRequest request;
    request.add_keys(header_.keep().key());
    if (replica && header_.has_keep()) replica->Abandon(request);
  };
  PipelineResult result;
  const auto rpc = [&](grpc::ClientContext& context) {
    if (!is_bound && header_.has_keep()) {
      std::shared_ptr<Replica> home = connections.Home(scope);
      if (replica && home != replica) {
        abandon();
        // The new connection may lead to the server that has just released the old key.
        draw_key();
      }
      replica = std::move(home);
    }
    grpc::Status status = Attempt(replica ? replica->stub() : connections.ForBulk(), scope, context,
                                  most_bytes, replica, result);
    if (status.error_code() == grpc::UNAVAILABLE && !is_bound && replica && !replica->IsServing()) {
      connections.GiveUpHome(replica);
    }
    return status;
  };
  try {
    connections.Send(scope, rpc, true);
  } catch (const RpcError& error) {
    // With a reason the server has answered, and kept nothing.
    if (error.reason().empty()) abandon();
    throw;
  }
  result.pipeline = pipeline_;
  return result;
}

grpc::Status WholeCall::Attempt(Stub& stub, const Scope& scope, grpc::ClientContext& context,
                                int64_t max_message_bytes, const std::shared_ptr<Replica>& replica,
                                PipelineResult& result) const {
  std::vector<wire::Streamed> operands;
  operands.reserve(operands_.size());
  for (const auto& [name, operand] : operands_)
    operands.push_back({name, operand.bytes(), operand.owner()});
  // In the order of their steps, "2.a" before "10.a", since each step runs once its own have come.
  std::ranges::stable_sort(operands, {},
                           [](const wire::Streamed& each) { return each.name.find('.'); });
  Inbox inbox(header_, replica);
  return ExchangeStream(stub, scope, context, {header_, operands, max_message_bytes},
                        [&](const v1::ComputeResponse& reply) {
                          result = inbox.Expect(reply);
                          return std::move(inbox.receiver);
                        });
}

}  // namespace linalgd::detail
