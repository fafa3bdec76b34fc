// A call that is not cut into parts: a pipeline, or one that uses or makes resident tensors.
#pragma once

#include <map>
#include <string>

#include "client/cpp/connections.h"

namespace linalgd::detail {

class WholeCall {
 public:
  // These throw std::invalid_argument.
  WholeCall(const Pipeline& pipeline, const RunOptions& options);
  WholeCall(const Request& request, const RunOptions& options);
  static WholeCall Upload(const Tensor& tensor, const RunOptions& options);
  static WholeCall Download(const Tensor& resident);

  static bool Suits(const Request& request, const RunOptions& options);

  // A single operation is one step, which has its resident outputs too. Throws RpcError.
  PipelineResult Run(Connections& connections, Scope& scope) &&;

 private:
  WholeCall() = default;
  void Attach(const Tensor& operand, std::string_view name);
  void CompleteKeep(const RunOptions& options);
  grpc::Status Attempt(Stub& stub, const Scope& scope, grpc::ClientContext& context,
                       int64_t max_message_bytes, const std::shared_ptr<Replica>& replica,
                       PipelineResult& result) const;

  v1::ComputeRequest header_;
  std::map<std::string, Tensor> operands_;
  uint64_t pipeline_ = 0;
};

}  // namespace linalgd::detail
