// Sorts the items of a batch of mixed sizes into a few batches that a GPU can take whole.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/mix.h"

namespace linalgd::cuda {

// What fills a matrix up to the size of its class, so that its own answer is a corner of the whole.
enum class Filling : uint8_t {
  kNone,      // The operation has no such thing, so each shape is a class.
  kIdentity,  // Elimination never mixes it with the matrix.
  kZeros,     // They leave the norm as it is, and with it the errors of an iteration.
};

Filling FillingOf(const Kind& kind);

struct SizeClass {
  ItemShape shape;                   // No item is larger, in any tensor.
  Filling filling = Filling::kNone;  // That is so too if all items have the one shape.
  std::vector<int32_t> items;
};

// The largest come first, both among the classes and within each, so that a launch ends with its
// shortest blocks. Items without elements are in no class.
std::vector<SizeClass> SortIntoClasses(const Mix& mix, Filling filling);
// A class for each shape among the `chosen`.
std::vector<SizeClass> SortByShape(const Mix& mix, std::span<const int32_t> chosen);

}  // namespace linalgd::cuda
