// Where an operation's outputs go: to files, or to standard output.
#pragma once

#include <string>
#include <vector>

#include "client/cli/formats/formats.h"
#include "ops/plan.h"

namespace linalgd::cli {

// The outputs and `info` of a call, at their places in its plan.
using Results = PerTensor<formats::ArrayView>;

class Outputs {
 public:
  // `requests` are the values of -o. All that can be checked before the call is. Throws
  // std::invalid_argument.
  Outputs(const Plan& plan, const std::vector<std::string>& requests);

  bool takes_info() const { return Takes(kInfoTensor); }
  // Throws std::runtime_error.
  void Deliver(const Results& results) const;

 private:
  struct Destination {
    int tensor = 0;
    std::string path;  // "-" is standard output.
    formats::Format format = formats::Format::kText;
  };

  int TensorNamed(std::string_view name) const;
  bool Takes(int tensor) const;
  std::vector<int> Untaken() const;
  void CheckFiles();

  const Plan& plan_;
  std::vector<Destination> destinations_;
  bool by_order_ = false;  // Some -o has no NAME.
};

}  // namespace linalgd::cli
