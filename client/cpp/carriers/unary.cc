#include "client/cpp/carriers/carrier.h"

namespace linalgd::detail {

Carrier UnaryCarrier(Stub& stub) {
  return [&stub](Scope& scope, const Parcel& parcel) -> std::optional<v1::ComputeResponse> {
    if (!parcel.is_small) return std::nullopt;
    v1::ComputeResponse reply = scope.Ask(stub, &Stub::Compute, parcel.request, parcel.group);
    parcel.expect(reply).Finish();
    return reply;
  };
}

}  // namespace linalgd::detail
