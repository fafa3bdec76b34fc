#include "client/cli/outputs.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "client/cli/formats/file_set.h"
#include "ops/operation.h"

namespace linalgd::cli {
namespace {

// The length of NAME in NAME=FILE, or 0.
size_t NameLength(std::string_view request) {
  const size_t end = request.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  return end != request.npos && request[end] == '=' ? end : 0;
}

// A stack is printed matrix by matrix, each below its index.
void Print(std::string_view name, const formats::ArrayView& array, bool with_name) {
  const formats::Sink sink = [](std::string_view text) { std::cout << text; };
  const Shape& shape = array.spec.shape;
  if (array.spec.elements() == 0) {
    std::cout << "# " << name << " is empty, with the shape " << ToString(shape) << '\n';
  } else if (shape.size() <= 2) {
    if (with_name) std::cout << "# " << name << '\n';
    formats::Write(formats::Format::kText, array, sink);
  } else {
    const Shape batch(shape.begin(), shape.end() - 2);
    formats::ArrayView matrix{{array.spec.dtype, {shape.end() - 2, shape.end()}}, array.data};
    for (int64_t k = 0; k < Product(batch); ++k, matrix.data += matrix.spec.bytes()) {
      std::cout << "# " << name << '[' << Join(Unravel(k, batch), ", ") << "]\n";
      formats::Write(formats::Format::kText, matrix, sink);
    }
  }
}

}  // namespace

Outputs::Outputs(const Plan& plan, const std::vector<std::string>& requests) : plan_(plan) {
  for (const std::string& request : requests) {
    if (const size_t length = NameLength(request); length > 0) {
      destinations_.push_back({TensorNamed(request.substr(0, length)), request.substr(length + 1)});
    }
  }
  for (const std::string& request : requests) {
    if (NameLength(request) > 0) continue;
    if (Untaken().empty()) {
      throw std::invalid_argument(Cat("-o ", request, ": no output is left for it; ",
                                      plan.operation->name, " has ",
                                      Join(plan.output_names, ", ")));
    }
    destinations_.push_back({Untaken().front(), request});
    by_order_ = true;
  }
  if (requests.empty()) {
    for (const int tensor : Untaken()) destinations_.push_back({tensor, "-"});
  }
  CheckFiles();
}

int Outputs::TensorNamed(std::string_view name) const {
  if (name == plan_.NameOf(kInfoTensor)) return kInfoTensor;
  const auto found = std::ranges::find(plan_.output_names, name);
  if (found != plan_.output_names.end()) return kFirstOutput + (found - plan_.output_names.begin());
  throw std::invalid_argument(Cat("-o: ", plan_.operation->name, " has no output `", name,
                                  "`; it has ", Join(plan_.output_names, ", "), " and info"));
}

bool Outputs::Takes(int tensor) const {
  return std::ranges::count(destinations_, tensor, &Destination::tensor) > 0;
}

std::vector<int> Outputs::Untaken() const {
  std::vector<int> tensors;
  for (int tensor = kFirstOutput; tensor < kFirstOutput + plan_.output_count(); ++tensor) {
    if (!Takes(tensor)) tensors.push_back(tensor);
  }
  return tensors;
}

void Outputs::CheckFiles() {
  std::set<std::string> targets;
  for (auto& [tensor, path, format] : destinations_) {
    if (path == "-") continue;
    if (path.empty()) throw std::invalid_argument("-o needs the name of a file");
    format = formats::FormatFor(path, plan_.tensors.at(tensor).shape);
    if (!targets.insert(formats::CheckWritable(path)).second) {
      throw std::invalid_argument(Cat(path, ": two outputs would go to this file"));
    }
  }
}

void Outputs::Deliver(const Results& results) const {
  std::vector<formats::NewFile> files;
  for (const Destination& to : destinations_) {
    if (to.path == "-") continue;
    files.push_back({to.path, [&](const formats::Sink& sink) {
                       formats::Write(to.format, results.at(to.tensor), sink);
                     }});
  }
  formats::WriteFiles(files);

  const bool several = destinations_.size() - files.size() > 1;
  for (const Destination& to : destinations_) {
    if (to.path == "-") Print(plan_.NameOf(to.tensor), results.at(to.tensor), several);
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");

  // Whoever names outputs knows which there are.
  std::vector<std::string_view> dropped;
  for (const int tensor : Untaken()) dropped.push_back(plan_.NameOf(tensor));
  if (dropped.empty() || !by_order_) return;
  std::cerr << "linalgctl: not saved: " << Join(dropped, ", ") << " (each takes one more -o)\n";
}

}  // namespace linalgd::cli
