// What a call gives back or throws.
#include <absl/status/status.h>

#include <algorithm>

#include "base/text.h"
#include "client/cpp/remote.h"
#include "core/info.h"
#include "linalgd/client.h"

namespace linalgd {
namespace {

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
    if (result.steps[step].failure_count > 0)
      items.push_back(Cat("step ", step, ": ", DescribeFailures(result.steps[step])));
  }
  return Join(items, ". ");
}

const detail::Remote& OutputOf(uint64_t pipeline, const Tensor& output) {
  if (!output.remote() || output.remote()->replica || output.remote()->pipeline != pipeline)
    throw std::invalid_argument("the tensor is not an output of the pipeline that has run");
  return *output.remote();
}

}  // namespace

RpcError::RpcError(const grpc::Status& status, std::string reason, std::optional<int> step,
                   std::optional<int> pushback_ms)
    : runtime_error(absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())) +
                    (reason.empty() ? "" : " (" + reason + ")") +
                    (step ? Cat(" in step ", *step) : "") + ": " + status.error_message()),
      code_(status.error_code()),
      reason_(std::move(reason)),
      details_(status.error_message()),
      step_(step),
      pushback_ms_(pushback_ms) {}

LinAlgError::LinAlgError(Result result)
    : runtime_error(DescribeFailures(result)),
      result_(std::make_shared<Result>(std::move(result))) {}

LinAlgError::LinAlgError(PipelineResult result)
    : runtime_error(DescribeFailures(result)),
      pipeline_(std::make_shared<PipelineResult>(std::move(result))),
      result_(pipeline_, &*std::ranges::find_if(pipeline_->steps, &Result::failure_count)) {}

Tensor PipelineResult::Fetched(const Tensor& output) const {
  const detail::Remote& remote = OutputOf(pipeline, output);
  const std::string name = remote.name.substr(remote.name.find('.') + 1);
  if (remote.step >= std::ssize(steps) || !steps[remote.step].outputs.contains(name))
    throw std::invalid_argument(Cat("the output ", remote.name, " was not fetched"));
  return steps[remote.step][name].Reshape(output.shape());
}

Tensor PipelineResult::Kept(const Tensor& output) const {
  const std::string& name = OutputOf(pipeline, output).name;
  if (!kept.contains(name)) throw std::invalid_argument(Cat("the output ", name, " was not kept"));
  return kept.at(name).Reshape(output.shape());
}

}  // namespace linalgd
