#include <cmath>
#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/failures.h"
#include "client/cli/operands.h"
#include "client/cli/outputs.h"
#include "client/cli/progress.h"
#include "wire/fields.h"

namespace linalgd::cli {
namespace {

namespace pb = google::protobuf;

constexpr std::chrono::milliseconds kProgressStep{200};

// Takes the operands out of `loaded`, so that one that changes its type is not held twice.
Request MakeRequest(const FileCall& call, LoadedCall& loaded) {
  Request request;
  pb::Message& message = *v1::ComputeRequest::GetReflection()->MutableMessage(
      &request.header, v1::ComputeRequest::descriptor()->FindFieldByName(call.operation->name));
  for (const auto& [name, value] : call.options) {
    wire::WriteOption(message, message.GetDescriptor()->FindFieldByName(name), value);
  }
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const auto [spec, data] = std::move(loaded.operands.at(operand));
    if (!spec.present()) continue;
    const Tensor tensor(static_cast<v1::DType>(spec.dtype), spec.shape,
                        std::span(data.get(), spec.bytes()), data);
    request.operands.emplace(
        loaded.plan.NameOf(operand),
        tensor.As(static_cast<v1::DType>(loaded.plan.tensors.at(operand).dtype)));
  }
  return request;
}

Result Run(const Client& client, Request request, const Plan& plan, const FileCall& call) {
  // It is tried once, whereas the call would wait for a server that is not there.
  client.ServerInfo();
  Progress progress(std::string(plan.operation->name),
                    plan.problem.bytes() - plan.problem.BytesOf(kInfoTensor), call.progress);
  Pending pending =
      client.Start(std::move(request), {.check = false,
                                        .on_transfer = [&](int64_t bytes) { progress.Add(bytes); },
                                        .verify = call.verify});
  while (!pending.WaitFor(kProgressStep)) progress.Update();
  Result result = pending.Get();
  progress.Finish();
  return result;
}

bool IsAllNan(const formats::ArrayView& array) {
  for (int64_t k = 0, count = array.spec.elements(); k < count; ++k) {
    if (!std::isnan(array.At(k).real())) return false;
  }
  return true;
}

}  // namespace

int Operate(const Client& client, const FileCall& call) {
  LoadedCall loaded = Load(call);
  const Plan& plan = loaded.plan;
  const Outputs outputs(plan, call.outputs);
  Result result = Run(client, MakeRequest(call, loaded), plan, call);
  if (call.verify && !result.execution.verified()) {
    std::cerr
        << "linalgctl: the answer is not verified: a matrix missed its check by every method, "
           "or could not be checked\n";
  }

  const int64_t count = Product(plan.batch_shape);
  if (!result.info) result.info = Tensor(plan.batch_shape, std::vector<int32_t>(count));
  Results results;
  results[kInfoTensor] = {plan.tensors[kInfoTensor], result.info.bytes().data()};
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan.output_count(); ++tensor) {
    results.at(tensor) = {plan.tensors.at(tensor),
                          result[std::string(plan.NameOf(tensor))].bytes().data()};
  }
  if (result.failure_count == 0) {
    outputs.Deliver(results);
    return 0;
  }
  ReportFailures(plan, result.info.values<int32_t>());
  // NaN alone is not worth an older file.
  if (result.failure_count < count || !IsAllNan(results[kFirstOutput]) || outputs.takes_info()) {
    outputs.Deliver(results);
  }
  return kMatrixFailed;
}

}  // namespace linalgd::cli
