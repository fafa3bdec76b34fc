#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "base/clock.h"
#include "base/text.h"
#include "client/cli/commands.h"

namespace linalgd::cli {
namespace {

// Its solution is (2, 3).
v1::ComputeRequest SmallSolve() {
  v1::ComputeRequest request;
  v1::Tensor& a = *request.mutable_solve()->mutable_a();
  v1::Tensor& b = *request.mutable_solve()->mutable_b();
  for (const int axis : {2, 2}) a.add_shape(axis);
  for (const double value : {3, 1, 1, 2}) a.add_values(value);
  b.add_shape(2);
  for (const double value : {9, 8}) b.add_values(value);
  return request;
}

bool IsRight(const v1::ComputeResponse& reply) {
  const auto x = reply.outputs().find("x");
  return x != reply.outputs().end() && x->second.values_size() == 2 &&
         std::abs(x->second.values(0) - 2) < 1e-12 && std::abs(x->second.values(1) - 3) < 1e-12;
}

v1::FaultKind KindNamed(const std::string& word) {
  const std::string name = "FAULT_KIND_" + ConstantCase(word);
  v1::FaultKind kind = v1::FAULT_KIND_UNSPECIFIED;
  return v1::FaultKind_Parse(name, &kind) ? kind : v1::FAULT_KIND_UNSPECIFIED;
}

}  // namespace

int Fault(const Client& client, const std::string& kind, bool once, bool json) {
  const bool corrupt = KindNamed(kind) == v1::FAULT_KIND_CORRUPT;
  v1::ComputeRequest request = SmallSolve();
  request.set_verify(corrupt);
  const Time start = Now();
  const v1::ComputeResponse reply = client.InjectFault(KindNamed(kind), once, request);
  const double seconds = ToSeconds(Now() - start);
  if (!IsRight(reply)) {
    std::cerr << "linalgctl: the call came back with a wrong answer\n";
    return kFailed;
  }
  const v1::Execution& execution = reply.execution();
  if (corrupt && !execution.verified()) {
    std::cerr << "linalgctl: the call came back with an answer that is not verified\n";
    return kFailed;
  }
  if (json) {
    std::vector<std::string> devices;
    for (const std::string& device : execution.devices()) devices.push_back(Quote(device));
    std::cout << R"({"devices": [)" << Join(devices, ", ") << R"(], "attempts": )"
              << execution.attempts() << R"(, "seconds": )" << seconds << R"(, "verified": )"
              << std::boolalpha << execution.verified() << "}\n";
    return 0;
  }
  std::cout << "The right answer came from " << Join(execution.devices(), ", ") << " on attempt "
            << execution.attempts() << ", after " << std::fixed << std::setprecision(3) << seconds
            << " s.\n";
  if (corrupt) {
    std::cout << "The check caught the spoilt answer. "
              << (once ? "The worker computed it again.\n"
                       : "Its worker then failed a known-answer test, so the device is in "
                         "quarantine until a new worker passes.\n");
  } else if (execution.attempts() == 1) {
    std::cout << "Nothing faulted: " << kind << " needs a GPU.\n";
  }
  return 0;
}

}  // namespace linalgd::cli
