#include "client/cli/operands.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "base/machine.h"
#include "client/cli/formats/file_contents.h"
#include "client/cli/formats/formats.h"
#include "client/cli/table_flags.h"
#include "core/error.h"

namespace linalgd::cli {
namespace {

using formats::Array;
using formats::Format;

Array ToPivots(const formats::Source& source, const Array& numbers) {
  Array pivots = formats::Allocate(source, {DType::kInt32, numbers.spec.shape});
  const formats::ArrayView view = numbers.view();
  for (int64_t k = 0, count = view.spec.elements(); k < count; ++k) {
    const formats::Number value = view.At(k);
    if (value != std::trunc(value.real()) || !(std::abs(value) <= INT32_MAX)) {
      source.Refuse("pivots must be 32-bit integers, but entry ", k + 1, " is ", value.real());
    }
    reinterpret_cast<int32_t*>(pivots.data.get())[k] = static_cast<int32_t>(value.real());
  }
  return pivots;
}

class Loader {
 public:
  explicit Loader(const FileCall& call) : call_(call) {
    for (const auto& [name, value] : call.options) SetOption(options_, name, value);
  }

  LoadedCall Load() && {
    if (std::ranges::count(call_.files, "-") > 1) {
      throw std::invalid_argument("only one operand can come from standard input");
    }
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      if (!call_.files.at(operand).empty()) Read(operand);
    }
    SetCommonType();
    loaded_.plan = ChooseShapes();
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      loaded_.operands.at(operand).spec.shape = loaded_.plan.tensors.at(operand).shape;
    }
    if (const int64_t bytes = loaded_.plan.problem.bytes(); bytes > UsableMemory()) {
      throw std::invalid_argument(Cat("the operands and outputs need ", FormatBytes(bytes),
                                      " of memory, but there is only ",
                                      FormatBytes(UsableMemory())));
    }
    return std::move(loaded_);
  }

 private:
  void Read(int operand) {
    formats::TableOptions table_options = TableOptionsOf(call_, operand);
    table_options.comma_locale = comma_locale_;
    const formats::FileContents file(call_.files.at(operand), memory_);
    formats::Reading reading = formats::Read(file.source(), table_options);
    for (const std::string& note : reading.notes) std::cerr << "linalgctl: " << note << '\n';
    comma_locale_ |= reading.comma_locale;
    formats_.at(operand) = reading.format;
    Array& array = loaded_.operands.at(operand);
    array = RoleOf(operand) == Role::kPivots ? ToPivots(file.source(), reading.array)
                                             : std::move(reading.array);
    if (IsComplex(array.spec.dtype) && call_.dtype != DType::kNone && !IsComplex(call_.dtype)) {
      file.source().Refuse("it is complex, but --dtype is ", Name(call_.dtype));
    }
    memory_ -= array.spec.bytes();
    specs_.at(operand) = array.spec;
  }

  // As NumPy promotes, with a complex scalar counting too.
  void SetCommonType() {
    bool complex = options_.alpha_imag != 0 || options_.beta_imag != 0;
    DType real = DType::kFloat32;
    for (const TensorSpec& spec : specs_) {
      complex |= IsComplex(spec.dtype);
      if (RealOf(spec.dtype) == DType::kFloat64) real = DType::kFloat64;
    }
    const DType promoted = complex ? ComplexOf(real) : real;
    for (TensorSpec& spec : specs_) {
      if (!spec.present() || spec.dtype == DType::kInt32) continue;
      spec.dtype = call_.dtype != DType::kNone ? call_.dtype : promoted;
    }
  }

  // Text has no vectors, only matrices of one row or column. The planner says which fits.
  Plan ChooseShapes() {
    const bool beside_vector =
        std::ranges::any_of(specs_, [](const TensorSpec& spec) { return spec.shape.size() == 1; });
    Operands flat = specs_;
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      if (!MayBeVector(operand)) continue;
      const bool must = RoleOf(operand) == Role::kVector || RoleOf(operand) == Role::kPivots;
      if (must) specs_ = Flattened(specs_, operand);
      if (must || IsTableColumn(operand)) flat = Flattened(flat, operand);
    }
    // Else a column plus a vector would broadcast to a square.
    if (auto plan = beside_vector ? TryPlan(flat) : std::nullopt) return *std::move(plan);

    std::optional<Plan> plan = TryPlan(specs_);
    for (int operand = 1; operand < kMaxOperands; ++operand) {
      if (!MayBeVector(operand)) continue;
      auto other = TryPlan(Flattened(specs_, operand));
      if (!other) continue;
      // Where it makes no difference but to the outputs' shapes, a column of a table is a vector.
      if (!plan || (IsTableColumn(operand) && other->problem.kind == plan->problem.kind)) {
        return *std::move(other);
      }
    }
    try {
      return MakePlan(*call_.operation, specs_, options_);
    } catch (const Error& error) {
      throw std::invalid_argument(Cat(error.what(), " (", DescribeFiles(), ')'));
    }
  }

  std::optional<Plan> TryPlan(const Operands& specs) const {
    try {
      return MakePlan(*call_.operation, specs, options_);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  static Operands Flattened(Operands specs, int operand) {
    specs.at(operand).shape = {specs.at(operand).elements()};
    return specs;
  }

  bool MayBeVector(int operand) const {
    const Shape& shape = specs_.at(operand).shape;
    return formats_.at(operand) != Format::kNpy && shape.size() == 2 &&
           std::ranges::count(shape, 1) > 0;
  }

  bool IsTableColumn(int operand) const {
    return formats_.at(operand) == Format::kText && specs_.at(operand).shape.back() == 1;
  }

  Role RoleOf(int operand) const { return call_.operation->operands.at(operand).role; }

  std::string DescribeFiles() const {
    std::vector<std::string> items;
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      if (!specs_.at(operand).present()) continue;
      items.push_back(
          Cat('`', call_.operation->operands[operand].name, "` is ", call_.files.at(operand)));
    }
    return Join(items, ", ");
  }

  const FileCall& call_;
  bool comma_locale_ = false;
  Options options_;
  int64_t memory_ = UsableMemory();
  std::array<Format, kMaxOperands> formats_{};
  Operands specs_;
  LoadedCall loaded_;
};

}  // namespace

LoadedCall Load(const FileCall& call) {
  try {
    return Loader(call).Load();
  } catch (const Error& error) {
    throw std::invalid_argument(error.what());
  }
}

DType TypeNamed(const std::string& name) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    if (Name(dtype) == name) return dtype;
  }
  throw std::invalid_argument(
      Cat("--dtype: ", Excerpt(name), " is not float32, float64, complex64 or complex128"));
}

}  // namespace linalgd::cli
