#include "client/cpp/results.h"

#include <absl/status/status.h>

#include <algorithm>

#include "client/cpp/remote.h"
#include "core/info.h"
#include "core/text.h"

namespace linalgd {
namespace {

using detail::HasFailed;

std::string DescribeFailures(const Result& result) {
  std::vector<std::string> items;
  for (const v1::Failure& failure : result.failures) {
    const auto cause = static_cast<size_t>(failure.cause());
    items.push_back(Cat('[', Join(failure.index(), ", "), "] ",
                        cause < kCauseNames.size() ? kCauseNames.at(cause) : "failed", " (info ",
                        failure.info(), ')'));
  }
  return Cat(result.failure_count, result.failure_count == 1 ? " matrix" : " matrices",
             " failed: ", Join(items, "; "));
}

std::string DescribeFailures(const PipelineResult& result) {
  constexpr size_t kMostStepsNamed = 4;
  std::vector<std::string> items;
  for (size_t step = 0; step < result.steps.size() && items.size() < kMostStepsNamed; ++step) {
    if (HasFailed(result.steps[step]))
      items.push_back(Cat("step ", step, ": ", DescribeFailures(result.steps[step])));
  }
  return Join(items, ". ");
}

// The step and the name of an output in a pipeline.
std::pair<size_t, std::string> Locate(const Tensor& output, uint64_t pipeline) {
  if (!output.remote() || output.remote()->is_resident() ||
      output.remote()->pipeline() != pipeline) {
    throw std::invalid_argument("the tensor is not an output of the pipeline that has run");
  }
  const std::string& name = output.remote()->name();
  return {std::stoul(name), name.substr(name.find('.') + 1)};
}

}  // namespace

RpcError::RpcError(const grpc::Status& status, std::string reason)
    : runtime_error(absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())) +
                    (reason.empty() ? "" : " (" + reason + ")") + ": " + status.error_message()),
      code_(status.error_code()),
      reason_(std::move(reason)) {}

LinAlgError::LinAlgError(Result result)
    : runtime_error(DescribeFailures(result)),
      result_(std::make_shared<Result>(std::move(result))) {}

LinAlgError::LinAlgError(PipelineResult result)
    : runtime_error(DescribeFailures(result)),
      pipeline_(std::make_shared<PipelineResult>(std::move(result))),
      result_(pipeline_, &*std::ranges::find_if(pipeline_->steps, HasFailed)) {}

Tensor PipelineResult::Fetched(const Tensor& output) const {
  const auto [step, name] = Locate(output, pipeline);
  if (step >= steps.size() || !steps[step].outputs.contains(name)) {
    throw std::invalid_argument(Cat("the output ", step, '.', name, " was not fetched"));
  }
  return steps[step][name].Reshape(output.shape());
}

Tensor PipelineResult::Kept(const Tensor& output) const {
  const auto [step, name] = Locate(output, pipeline);
  const auto found = kept.find(output.remote()->name());
  if (found == kept.end())
    throw std::invalid_argument(Cat("the output ", step, '.', name, " was not kept"));
  return found->second.Reshape(output.shape());
}

}  // namespace linalgd
