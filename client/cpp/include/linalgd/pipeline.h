// Several operations in one call. What passes between them stays on the device.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "linalgd/operations.h"

namespace linalgd {

namespace detail {
class WholeCall;
}  // namespace detail

// It only describes the work, and Client::Run() may run it any number of times. The methods throw
// std::invalid_argument.
class Pipeline {
 public:
  // By name. They have no elements, and serve as operands of later steps.
  using Outputs = std::map<std::string, Tensor>;

  Pipeline();

  Outputs Add(const Request& request);
  // Lets several steps use a tensor that then travels once.
  Tensor Input(const Tensor& tensor);

  // Only such outputs come back, and only such become resident. With neither, those of the last
  // step come back.
  void Fetch(const Tensor& output);
  void Keep(const Tensor& output);

 private:
  friend class detail::WholeCall;

  void Attach(const Tensor& operand, std::string_view name, v1::Tensor& message);
  Tensor OutputOf(int step, std::string_view name, v1::DType dtype, Tensor::Axes shape) const;
  const std::string& NameOf(const Tensor& output) const;

  uint64_t id_;
  v1::ComputeRequest header_;
  std::map<std::string, Tensor> operands_;  // Those that are no outputs, as chunks name them.
};

}  // namespace linalgd
