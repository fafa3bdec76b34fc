#include "ipc/socket.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace linalgd::ipc {
namespace {

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

template <class Call>
ssize_t Uninterrupted(Call call) {
  ssize_t result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

Transfer Classify(ssize_t result) {
  if (result > 0) return Transfer::kDone;
  return result < 0 && errno == EAGAIN ? Transfer::kWouldBlock : Transfer::kClosed;
}

}  // namespace

Socket::Socket(Descriptor descriptor, Mode mode, size_t largest)
    : descriptor_(std::move(descriptor)),
      flags_(mode == Mode::kNonBlocking ? MSG_DONTWAIT : 0),
      buffer_(largest, '\0') {}

std::pair<Descriptor, Descriptor> Socket::MakePair() {
  std::array<int, 2> ends{};
  CheckSystem(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Transfer Socket::Send(std::string_view packet, int passed) const {
  iovec body{const_cast<char*>(packet.data()), packet.size()};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1};
  Control control;
  if (passed >= 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(header), &passed, sizeof(int));
  }
  return Classify(
      Uninterrupted([&] { return sendmsg(descriptor(), &message, flags_ | MSG_NOSIGNAL); }));
}

Transfer Socket::Receive(std::string_view& packet, Descriptor& passed) {
  iovec body{buffer_.data(), buffer_.size()};
  Control control;
  msghdr message{.msg_iov = &body,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const auto receive = [&] { return recvmsg(descriptor(), &message, flags_ | MSG_CMSG_CLOEXEC); };
  ssize_t size = Uninterrupted(receive);
  // A peer that ends with packets unread resets the socket, but what it sent is still there.
  if (size < 0 && errno == ECONNRESET) size = Uninterrupted(receive);
  if (size < 0) return Classify(size);

  packet = std::string_view(buffer_).substr(0, size);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    // Padding leaves room for more than one. All are ours to close, and the last is kept.
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header) + at, sizeof(int));
      passed = Descriptor(number);
    }
  }
  return Classify(size);
}

}  // namespace linalgd::ipc
