#include "client/cpp/carriers/many.h"

#include "base/clock.h"
#include "client/cpp/carriers/in_band.h"
#include "client/cpp/carriers/many_stream.h"

namespace linalgd::detail {
namespace {

// A stream stays with one replica, so it is replaced after this long and the replicas take turns.
// Until then, one that has broken or closed leaves its calls to the next carrier, which learns the
// cause or reaches another replica.
constexpr auto kStreamAge = std::chrono::seconds(1);

class ManyStreams {
 public:
  ManyStreams(Stub& stub, std::string token) : stub_(stub), token_(std::move(token)) {}

  std::optional<v1::ComputeResponse> Carry(Scope& scope, const Parcel& parcel) {
    const int64_t most = parcel.limits.max_many_call_bytes();
    if (!parcel.is_small || most == 0 || parcel.reply_bytes > most || scope.token() != token_)
      return std::nullopt;
    if (static_cast<int64_t>(parcel.request.ByteSizeLong()) > most) return std::nullopt;
    scope.Check();
    v1::ManyCall call;
    call.set_data(parcel.request.SerializeAsString());
    SetGroupAndTimeout(scope, parcel.group, call);
    const std::shared_ptr<ManyStream> stream = Current(parcel.limits);
    std::optional<v1::ManyAnswer> answer = stream->Ask(scope, std::move(call));
    if (!answer) {
      scope.Check();
      return std::nullopt;
    }
    if (answer->has_error()) {
      const v1::LocalError& error = answer->error();
      // This replica's limit is lower than the one that the client knows.
      if (error.reason() == "CALL_TOO_LARGE" || error.reason() == "REPLY_TOO_LARGE")
        return std::nullopt;
      if (error.code() == grpc::UNAVAILABLE) stream->Retire();
      Throw(error);
    }
    if (!answer->has_reply()) RefuseReply();
    parcel.expect(answer->reply()).Finish();
    return std::move(*answer->mutable_reply());
  }

 private:
  std::shared_ptr<ManyStream> Current(const v1::Limits& limits) {
    const Time now = Now();
    const std::scoped_lock lock(mutex_);
    if (streams_.empty() || now >= replace_at_) {
      if (!streams_.empty()) streams_.back()->Retire();
      std::erase_if(streams_, [](const auto& stream) { return stream->has_ended(); });
      streams_.push_back(std::make_shared<ManyStream>(stub_, token_, limits.max_message_bytes()));
      replace_at_ = now + kStreamAge;
    }
    return streams_.back();
  }

  Stub& stub_;
  const std::string token_;
  std::mutex mutex_;                                  // Guards these two.
  std::vector<std::shared_ptr<ManyStream>> streams_;  // All but the last are retired.
  Time replace_at_;
};

}  // namespace

Carrier ManyCarrier(Stub& stub, const std::string& token) {
  return std::bind_front(&ManyStreams::Carry, std::make_shared<ManyStreams>(stub, token));
}

}  // namespace linalgd::detail
