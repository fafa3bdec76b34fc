// gRPC names a call's connection only by its peer, as in "ipv4:10.0.0.7:40112". The peers of a Unix
// socket have no address, so each gets one that is made up in that form.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace linalgd {

inline std::string MadeUpPeerPath(uint64_t connection) { return "/:" + std::to_string(connection); }

// The same for all connections of one host.
inline std::string_view HostOfPeer(std::string_view peer) {
  return peer.substr(0, peer.rfind(':'));
}

// Its port, or the number that was made up.
inline uint64_t PortOfPeer(std::string_view peer) {
  uint64_t port = 0;
  std::from_chars(peer.data() + peer.rfind(':') + 1, peer.data() + peer.size(), port);
  return port;
}

}  // namespace linalgd
