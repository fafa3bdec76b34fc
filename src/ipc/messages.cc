#include "ipc/messages.h"

#include <span>
#include <type_traits>
#include <utility>

namespace linalgd::ipc {
namespace {

static_assert((kMostLaterSteps + 2) * sizeof(LaterStep) <= kLargestPacket, "A packet holds a job.");
static_assert((2 * sizeof(LaterStep)) + (kMostItems * sizeof(uint16_t)) +
                  (kMostShapes * sizeof(ItemShape)) <=
              kLargestPacket);

template <class T>
void Put(std::string& packet, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  packet.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T>
void PutList(std::string& packet, std::span<const T> list) {
  Put(packet, list.size());
  for (const T& value : list) Put(packet, value);
}

void Put(std::string& packet, const Job& job) {
  Put<JobHeader>(packet, job);
  PutList<LaterStep>(packet, job.later_steps);
  PutList(packet, job.mix ? job.mix->shapes() : std::span<const ItemShape>());
  PutList(packet, job.mix ? job.mix->items() : std::span<const uint16_t>());
  for (const JobPiece& piece : job.pieces) Put(packet, piece);
}

template <class T>
bool Take(std::string_view& packet, T& value) {
  if (packet.size() < sizeof(T)) return false;
  packet.copy(reinterpret_cast<char*>(&value), sizeof(T));
  packet.remove_prefix(sizeof(T));
  return true;
}

template <class T>
bool TakeList(std::string_view& packet, size_t most, std::vector<T>& list) {
  size_t size = 0;
  if (!Take(packet, size) || size > most) return false;
  list.resize(size);
  return std::ranges::all_of(list, [&](T& value) { return Take(packet, value); });
}

bool Take(std::string_view& packet, Job& job) {
  JobHeader header;
  std::vector<LaterStep> later_steps;
  std::vector<ItemShape> shapes;
  std::vector<uint16_t> items;
  if (!Take(packet, header) || !TakeList(packet, kMostLaterSteps, later_steps) ||
      !TakeList(packet, kMostShapes, shapes) || !TakeList(packet, kMostItems, items) ||
      std::ranges::any_of(items, [&](size_t shape) { return shape >= shapes.size(); })) {
    return false;
  }
  job = {header, {}, std::move(later_steps)};
  if (!items.empty()) job.mix.emplace(std::move(shapes), std::move(items));
  for (JobPiece piece; Take(packet, piece);) job.pieces.push_back(piece);
  return true;
}

template <class Variant>
std::string EncodeVariant(const Variant& message) {
  std::string packet(1, static_cast<char>(message.index()));
  std::visit([&](const auto& body) { Put(packet, body); }, message);
  return packet;
}

template <class Variant, size_t kIndex = 0>
std::optional<Variant> DecodeVariant(std::string_view packet) {
  if constexpr (kIndex < std::variant_size_v<Variant>) {
    if (!packet.starts_with(static_cast<char>(kIndex))) {
      return DecodeVariant<Variant, kIndex + 1>(packet);
    }
    packet.remove_prefix(1);
    std::variant_alternative_t<kIndex, Variant> body;
    if (Take(packet, body) && packet.empty()) return Variant(std::move(body));
  }
  return std::nullopt;
}

bool IsValid(const Ready& ready) { return ready.lanes >= 1 && ready.lanes <= 4096; }
bool IsValid(const Heartbeat& beat) { return beat.total_memory >= 0 && beat.used_memory >= 0; }
bool IsValid(const Done& done) { return done.result <= JobResult::kBadIndex; }
bool IsValid(const Faulted& faulted) { return faulted.fault < Fault::kUnkillable; }
bool IsValid(const Recomputing& /*recomputing*/) { return true; }
bool IsValid(const SlabMade& /*made*/) { return true; }
bool IsValid(const SlabLost& /*lost*/) { return true; }
bool IsValid(const Missed& missed) { return missed.blame <= Blame::kDevice; }

}  // namespace

std::string Encode(const ToWorker& message) { return EncodeVariant(message); }

std::string Encode(const ToServer& message) { return EncodeVariant(message); }

std::optional<ToWorker> DecodeToWorker(std::string_view packet) {
  return DecodeVariant<ToWorker>(packet);
}

// A failing worker may write anything.
std::optional<ToServer> DecodeToServer(std::string_view packet) {
  auto message = DecodeVariant<ToServer>(packet);
  if (message && !std::visit([](const auto& body) { return IsValid(body); }, *message)) {
    return std::nullopt;
  }
  return message;
}

}  // namespace linalgd::ipc
