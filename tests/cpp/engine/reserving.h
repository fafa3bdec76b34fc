// Short ways to take memory from an arena, for a tenant without limits.
#pragma once

#include <optional>

#include "memory/arena.h"

namespace linalgd::test {

inline std::optional<Reservation> Reserve(Arena& arena, const Need& need,
                                          const QuotaPtr& quota = std::make_shared<Quota>()) {
  Grant grant = arena.Reserve(need, quota);
  const auto* reservation = std::get_if<Reservation>(&grant);
  return reservation != nullptr ? std::optional(*reservation) : std::nullopt;
}

// Null if there is no room.
inline RegionPtr ReserveResident(Arena& arena, Use use, int64_t bytes) {
  const std::optional<Reservation> reservation = Reserve(arena, {.kept = {{use, bytes}}});
  return reservation ? reservation->kept.at(0) : nullptr;
}

}  // namespace linalgd::test
