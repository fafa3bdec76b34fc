// A class of items takes the first of these ways that suits it: a kernel that reads each item where
// it lies; the usual paths on neighbours of one shape; the usual paths on a dense copy, filled up
// to one size.
#include "backend/cuda/mixed.h"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "backend/cuda/kernels/mixed.h"
#include "backend/cuda/paths.h"
#include "backend/cuda/size_classes.h"
#include "backend/mixed.h"

namespace linalgd::cuda {
namespace {

class MixedRun {
 public:
  MixedRun(Context& context, const Kind& kind, const Mix& mix, const PerTensor<std::byte*>& tensors,
           const Attempt& attempt)
      : context_(context), kind_(kind), mix_(mix), tensors_(tensors), attempt_(attempt) {}

  // Filled classes are queued without a wait, since the device would idle while the next is
  // prepared. So the checks come before the doubts are known, and are repeated if there are any.
  Findings Run() && {
    if (!std::ranges::all_of(mix_.shapes(), HasElements)) {
      const std::vector<int32_t> zeros(mix_.count());
      context_.Upload(tensors_[kInfoTensor], zeros.data(), std::span(zeros).size_bytes());
    }
    const Filling filling = attempt_.fallback ? Filling::kNone : FillingOf(kind_);
    if (filling != Filling::kNone) doubts_ = NewArray<int32_t>(context_, mix_.count());
    RunClasses(SortIntoClasses(mix_, filling), filling);
    Findings findings = Inspect();
    const std::vector<int32_t> doubted = FindDoubted();
    if (doubted.empty()) return findings;

    const int64_t fallbacks = findings_.fallbacks + std::ssize(doubted);
    RunClasses(SortByShape(mix_, doubted), Filling::kNone);
    findings_.fallbacks = fallbacks;
    return Inspect();
  }

 private:
  Findings Inspect() {
    Findings findings = findings_;
    std::ranges::sort(findings.unsolved);
    context_.untrusted = untrusted_;
    InspectMixed(context_, kind_, mix_, tensors_, attempt_, findings);
    return findings;
  }

  // In ascending order.
  std::vector<int32_t> FindDoubted() {
    if (filled_.empty()) return {};
    std::vector<int32_t> doubts(filled_.size());
    context_.Download(doubts.data(), doubts_, std::span(doubts).size_bytes());
    context_.TakeDoubt();  // Whoever raised it is among these.
    std::vector<int32_t> doubted;
    for (size_t k = 0; k < doubts.size(); ++k) {
      if (doubts[k] != 0) doubted.push_back(filled_[k]);
    }
    std::ranges::sort(doubted);
    return doubted;
  }

  // One class seldom fills the device. But those that wait cannot overlap, and further streams
  // would only cost them library handles.
  void RunClasses(std::span<const SizeClass> classes, Filling filling) {
    if (filling == Filling::kNone && MayGiveUp(kind_.op)) {
      for (const SizeClass& each : classes) RunClass(each);
    } else {
      context_.SideBySide(std::ssize(classes), [&](int64_t k) { RunClass(classes[k]); });
    }
  }

  void RunClass(const SizeClass& each) {
    if (each.filling == Filling::kIdentity && TryPacked(each)) return;
    const bool are_neighbours = each.items.back() - each.items[0] + 1 == std::ssize(each.items);
    if (each.filling == Filling::kNone && are_neighbours) {
      RunDense(each, TensorsOf(mix_, each.items[0], tensors_));
    } else {
      RunOnCopy(each);
    }
  }

  bool TryPacked(const SizeClass& each) {
    const int64_t order = each.shape[0].rows;
    const int64_t columns = each.shape[1].cols;
    if (std::max(order, columns) > std::numeric_limits<uint16_t>::max() ||
        std::max(kind_.matrices[0].rows, kind_.matrices[1].rows) >
            std::numeric_limits<uint32_t>::max()) {
      return false;
    }
    bool taken = false;
    VisitScalar(kind_.dtype(), [&]<class T>(T) {
      std::vector<PackedSystem> systems(each.items.size());
      std::ranges::transform(each.items, systems.begin(), [&](int32_t item) {
        const PerTensor<int64_t>& start = mix_.StartOf(item);
        const ItemShape& shape = mix_.ShapeOf(item);
        return PackedSystem{static_cast<uint32_t>(start[0] / sizeof(T)),
                            static_cast<uint32_t>(start[1] / sizeof(T)), item,
                            static_cast<uint16_t>(shape[0].rows),
                            static_cast<uint16_t>(shape[1].cols)};
      });
      const auto entries = [&](int tensor) { return reinterpret_cast<T*>(tensors_.at(tensor)); };
      const PackedArgs<T> args{systems,
                               order,
                               columns,
                               entries(0),
                               entries(1),
                               entries(kFirstOutput),
                               reinterpret_cast<int32_t*>(tensors_[kInfoTensor]),
                               kind_.options.is_upper()};
      taken = kind_.op == Op::kSolve ? TryPackedSolve(context_, args)
                                     : TryPackedCholesky(context_, args);
    });
    return taken;
  }

  void RunDense(const SizeClass& each, const PerTensor<std::byte*>& tensors) {
    const Problem problem = DenseProblem(kind_, each.shape, std::ssize(each.items));
    if (each.filling == Filling::kNone) {
      const Findings own = Compute(context_, problem, tensors, {.fallback = attempt_.fallback});
      for (const int64_t b : own.unsolved) findings_.unsolved.push_back(each.items[b]);
      findings_.fallbacks += own.fallbacks;
    } else {
      Queue(context_, problem, tensors);
    }
    findings_.repeatable &= !context_.used_library;
    untrusted_ |= context_.untrusted;
  }

  void RunOnCopy(const SizeClass& each) {
    const PerTensor<Padded> copies = MakeRoom(each);
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      if (copies.at(operand).dense != nullptr)
        Embed(context_, copies.at(operand), operand == 0 && each.filling == Filling::kIdentity);
    }
    PerTensor<std::byte*> dense{};
    std::ranges::transform(copies, dense.begin(), &Padded::dense);
    RunDense(each, dense);
    const PerTensor<Trim> trims =
        each.filling == Filling::kNone ? PerTensor<Trim>() : Vet(each, copies);
    for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) {
      if (copies.at(tensor).dense != nullptr)
        Extract(context_, copies.at(tensor), trims.at(tensor));
    }
  }

  PerTensor<Padded> MakeRoom(const SizeClass& each) {
    const int64_t count = std::ssize(each.items);
    PerTensor<Padded> copies{};
    std::vector<ItemPlace> places;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const MatrixSpec& spec = each.shape.at(tensor);
      if (spec.dtype == DType::kNone) continue;
      copies.at(tensor) = {spec, count, context_.Allocate(count * spec.bytes()),
                           tensors_.at(tensor)};
      for (const int32_t item : each.items) {
        const MatrixSpec& own = mix_.ShapeOf(item).at(tensor);
        places.push_back({mix_.StartOf(item).at(tensor), static_cast<int32_t>(own.rows),
                          static_cast<int32_t>(own.cols)});
      }
    }
    const ItemPlace* next = NewTable<ItemPlace>(context_, places);
    for (Padded& copy : copies) copy.places = std::exchange(next, next + copy.count);
    return copies;
  }

  // Our methods keep a matrix and its filling exactly apart, and its vectors before those of the
  // filling. A library need not, so an item that does not show it runs again at its own size.
  PerTensor<Trim> Vet(const SizeClass& each, const PerTensor<Padded>& copies) {
    int32_t* doubts = doubts_ + filled_.size();
    filled_.insert(filled_.end(), each.items.begin(), each.items.end());
    VetInfo(context_, copies[0], copies[kInfoTensor], IsSpectral(kind_.op), doubts);
    PerTensor<Trim> trims{};
    if (kind_.op == Op::kEigh || kind_.op == Op::kEigvalsh) {
      const int32_t* gaps = FindGaps(context_, copies[kFirstOutput], copies[kInfoTensor], doubts);
      trims[kFirstOutput] = {.gaps = gaps};
      trims[kFirstOutput + 1] = {Trim::kZerosBelow, gaps, doubts};
    } else if (kind_.op == Op::kSvd) {
      trims[kFirstOutput] = {.margin = Trim::kZerosBelow, .doubts = doubts};
      trims[kFirstOutput + 2] = {.margin = Trim::kZerosToTheRight, .doubts = doubts};
    }
    return trims;
  }

  Context& context_;
  const Kind& kind_;
  const Mix& mix_;
  const PerTensor<std::byte*>& tensors_;
  const Attempt& attempt_;
  bool untrusted_ = false;
  Findings findings_{.repeatable = true};
  // The items of filled classes, and on the device a doubt for each.
  std::vector<int32_t> filled_;
  int32_t* doubts_ = nullptr;
};

}  // namespace

Findings ComputeMixed(Context& context, const Kind& kind, const Mix& mix,
                      const PerTensor<std::byte*>& tensors, const Attempt& attempt) {
  return MixedRun(context, kind, mix, tensors, attempt).Run();
}

}  // namespace linalgd::cuda
