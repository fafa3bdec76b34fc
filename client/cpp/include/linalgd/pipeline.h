// Several operations in one call. What passes between them stays on the device.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "linalgd/operations.h"

namespace linalgd {

namespace detail {
struct Call;
}  // namespace detail

// It only describes the work, and Client::Run() may run it any number of times. The methods throw
// std::invalid_argument.
class Pipeline {
 public:
  // By name. They have no elements, and serve as operands of later steps.
  using Outputs = std::map<std::string, Tensor>;

  Pipeline();
  Pipeline(const Pipeline&) = default;
  Pipeline& operator=(const Pipeline&) = default;

  Outputs Add(const Request& request);
  // Makes a tensor the output of a step of its own, so that it can be fetched or kept. A tensor
  // that several steps use travels once with or without this.
  Tensor Input(const Tensor& tensor);

  // Only such outputs come back, and only such become resident. With neither, those of the last
  // step come back.
  void Fetch(const Tensor& output);
  void Keep(const Tensor& output);

  // For the client's own use.
  const detail::Call& call() const { return *call_; }

 private:
  detail::Call& Edit();
  Tensor Output(int index) const;

  std::shared_ptr<detail::Call> call_;  // Copies share it until one of them changes.
};

}  // namespace linalgd
