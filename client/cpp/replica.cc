#include "client/cpp/replica.h"

#include <absl/strings/strip.h>
#include <netdb.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "client/cpp/remote.h"

namespace linalgd::detail {
namespace {

// Many tensors may be destroyed in a row, and a silent server shall not hold up each of them.
constexpr auto kSilence = std::chrono::seconds(10);

// Each as the bytes of its socket address.
std::vector<std::string> Resolve(std::string_view address, int flags) {
  const size_t colon = address.rfind(':');
  const bool has_port = colon != std::string_view::npos && !address.ends_with(']');
  const std::string port(has_port ? address.substr(colon + 1) : "443");
  const std::string host(absl::StripSuffix(
      absl::StripPrefix(address.substr(0, has_port ? colon : address.size()), "["), "]"));
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &hints, &list) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, freeaddrinfo);
  std::vector<std::string> found;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next)
    found.emplace_back(reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen);
  return found;
}

bool IsList(std::string_view target) {
  return target.starts_with("ipv4:") || target.starts_with("ipv6:");
}

// The HOST:PORT that the system's resolver is asked for. Nothing for any other kind of target.
std::optional<std::string_view> DnsName(std::string_view target) {
  if (!absl::ConsumePrefix(&target, "dns:///")) absl::ConsumePrefix(&target, "dns:");
  if (IsList(target) || target.starts_with("unix") || target.find('/') != std::string_view::npos)
    return std::nullopt;
  return target;
}

std::shared_ptr<grpc::Channel> Dial(const std::string& target, const std::string& advertised,
                                    const ClientOptions& options) {
  if (!ResolverLists(target, advertised)) return MakeChannel(target, options, Reach::kFirst);
  // The certificate is for the service's name, not for a replica's address.
  return MakeChannel((advertised.starts_with('[') ? "ipv6:" : "ipv4:") + advertised, options,
                     Reach::kFirst, std::string(DnsName(target).value_or("")));
}

}  // namespace

bool ResolverLists(const std::string& target, const std::string& address) {
  const std::vector<std::string> wanted = Resolve(address, AI_NUMERICHOST);
  const auto lists = [&](std::string_view name, int flags) {
    return !wanted.empty() && std::ranges::count(Resolve(name, flags), wanted[0]) > 0;
  };
  if (const auto name = DnsName(target)) return lists(*name, 0);
  if (!IsList(target)) return false;
  return std::ranges::any_of(Split(absl::StripPrefix(target.substr(5), "///"), ','),
                             [&](std::string_view entry) { return lists(entry, AI_NUMERICHOST); });
}

Replica::Replica(const std::string& target, const std::string& advertised,
                 const ClientOptions& options)
    : brief_{.token = options.token, .timeout = std::chrono::seconds(2)},
      connection_(Dial(target, advertised, options), options) {}

bool Replica::IsServing() try {
  return Scope(brief_).Ask(connection_.stub(), &Stub::GetStatus).serving();
} catch (const RpcError&) {
  return false;
}

void Replica::Abandon(const std::string& name, bool is_key) noexcept try {
  v1::ReleaseRequest request;
  *(is_key ? request.add_keys() : request.add_handles()) = name;
  if (Clock::now() >= silent_until_.load())
    Scope(brief_).Ask(connection_.stub(), &Stub::Release, request);
} catch (const RpcError& error) {
  if (error.code() == grpc::DEADLINE_EXCEEDED) silent_until_ = Clock::now() + kSilence;
}

Tensor Resident(const std::shared_ptr<Replica>& replica, const std::string& handle,
                const TensorSpec& spec) {
  const auto release = [](const Remote* remote) {
    remote->replica->Abandon(remote->name, false);
    delete remote;
  };
  return {static_cast<v1::DType>(spec.dtype), spec.shape,
          std::shared_ptr<const Remote>(new Remote{handle, replica, spec}, release)};
}

}  // namespace linalgd::detail
