#include "server/sockets/connection.h"

#include <grpc/slice.h>
#include <grpc/support/alloc.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "server/post.h"

namespace linalgd {
namespace {

using grpc_event_engine::experimental::Slice;

// A block is freed only as a whole, and messages of several calls may share it.
constexpr size_t kBlockBytes = size_t{64} << 10;
// So much is read first, without asking how much has come. A small call then costs one system call.
constexpr size_t kFirstReadBytes = size_t{16} << 10;
constexpr size_t kMostBlocksInARead = 64;
constexpr size_t kMostSlicesInAWrite = 256;
// About what the allocator and gRPC spend on a block, so that many tiny ones count too.
constexpr int64_t kBlockOverhead = 160;

// The head of one allocation, whose bytes follow it.
class Block {
 public:
  static Slice Make(size_t size, std::shared_ptr<Held> held) {
    auto* block = new (gpr_malloc(sizeof(Block) + size)) Block(size, std::move(held));
    return Slice(grpc_slice_new_with_user_data(block + 1, size, &Block::Free, block));
  }

 private:
  Block(size_t size, std::shared_ptr<Held> held)
      : bytes_(static_cast<int64_t>(size) + kBlockOverhead), held_(std::move(held)) {
    Count(bytes_);
  }
  ~Block() { Count(-bytes_); }

  static void Free(void* block) {
    static_cast<Block*>(block)->~Block();
    gpr_free(block);
  }

  void Count(int64_t change) const {
    held_->bytes += change;
    held_->total->bytes += change;
  }

  const int64_t bytes_;
  const std::shared_ptr<Held> held_;
};

// Points a message at the first slices.
template <size_t kMost>
msghdr Gather(Connection::Slices& slices, std::array<iovec, kMost>& vectors) {
  const size_t count = std::min(slices.Count(), kMost);
  for (size_t k = 0; k < count; ++k) {
    vectors.at(k) = {const_cast<uint8_t*>(slices[k].data()), slices[k].size()};
  }
  return {.msg_iov = vectors.data(), .msg_iovlen = count};
}

absl::Status Closed() { return absl::UnavailableError("Socket closed"); }

// A call on a socket that does not block is never interrupted.
std::optional<absl::Status> Failure(int error) {
  if (error == EAGAIN) return std::nullopt;
  return absl::UnavailableError(std::generic_category().message(error));
}

}  // namespace

Connection::Connection(Descriptor socket, std::shared_ptr<Held> total,
                       std::function<void()> on_received)
    : socket_(std::move(socket)), on_received_(std::move(on_received)) {
  held_->total = std::move(total);
}

bool Connection::Read(Callback done, Slices& into) {
  into.Clear();
  return Begin(reading_, std::move(done), into);
}

bool Connection::Write(Callback done, Slices& from) {
  return Begin(writing_, std::move(done), from);
}

void Connection::Stir(uint32_t events) {
  if ((events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) hung_up_ = true;
  if ((events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0) Wake(writing_);
  if ((events & ~EPOLLOUT) == 0) return;
  readable_ = true;
  Wake(reading_);
}

void Connection::End() {
  if (ended_.exchange(true)) return;
  shutdown(socket_.get(), SHUT_RDWR);
  Stir(EPOLLHUP);
}

int64_t Connection::traffic() const {
  const int64_t moved = moved_;
  int untaken = 0;
  ioctl(socket_.get(), SIOCOUTQ, &untaken);
  return moved - untaken;
}

bool Connection::Begin(Transfer& transfer, Callback done, Slices& slices) {
  // Once the transfer waits, its callback may run and have gRPC drop this connection.
  const std::shared_ptr<Connection> self = shared_from_this();
  transfer.done = std::move(done);
  transfer.slices = &slices;
  const Result result = Pursue(transfer);
  if (!result) return false;
  done = std::exchange(transfer.done, nullptr);
  if (result->ok()) return true;
  Post([done = std::move(done), status = *result]() mutable { done(status); });
  return false;
}

// An edge is reported once, so one that comes during an attempt must lead to another.
Connection::Result Connection::Pursue(Transfer& transfer) {
  while (true) {
    transfer.state = State::kTrying;
    if (ended_) return Closed();
    if (Result result = (this->*transfer.attempt)(*transfer.slices)) return result;
    State unstirred = State::kTrying;
    if (transfer.state.compare_exchange_strong(unstirred, State::kWaiting)) return std::nullopt;
  }
}

void Connection::Wake(Transfer& transfer) {
  if (transfer.state.exchange(State::kStirred) != State::kWaiting) return;
  Post([self = shared_from_this(), &transfer] {
    if (const Result result = self->Pursue(transfer))
      std::exchange(transfer.done, nullptr)(*result);
  });
}

Connection::Result Connection::Receive(Slices& into) {
  if (!readable_.exchange(false) && !hung_up_) return std::nullopt;
  std::array<std::byte, kFirstReadBytes> first;
  const ssize_t count = recv(socket_.get(), first.data(), first.size(), 0);
  if (count <= 0) return count == 0 ? Closed() : Failure(errno);
  auto block = Block::Make(count, held_);
  std::memcpy(const_cast<uint8_t*>(block.data()), first.data(), count);
  into.AppendIndexed(std::move(block));
  if (std::cmp_equal(count, first.size())) ReceiveRest(into);
  moved_ += static_cast<int64_t>(into.Length());
  on_received_();
  return absl::OkStatus();
}

// A failure shows again in the next read.
void Connection::ReceiveRest(Slices& into) {
  readable_ = true;
  int available = 0;
  if (ioctl(socket_.get(), FIONREAD, &available) != 0 || available <= 0) return;
  const size_t wanted = std::min<size_t>(available, kMostBlocksInARead * kBlockBytes);
  Slices rest;
  while (rest.Length() < wanted) {
    rest.AppendIndexed(Block::Make(std::min(kBlockBytes, wanted - rest.Length()), held_));
  }
  std::array<iovec, kMostBlocksInARead> vectors;
  msghdr message = Gather(rest, vectors);
  const ssize_t count = recvmsg(socket_.get(), &message, 0);
  if (count > 0) rest.MoveFirstNBytesIntoSliceBuffer(count, into);
}

Connection::Result Connection::Send(Slices& from) {
  while (from.Length() > 0) {
    std::array<iovec, kMostSlicesInAWrite> vectors;
    const msghdr message = Gather(from, vectors);
    const ssize_t count = sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
    if (count < 0) return Failure(errno);
    moved_ += count;
    if (std::cmp_equal(count, from.Length())) break;
    Slices sent;
    from.MoveFirstNBytesIntoSliceBuffer(count, sent);
  }
  from.Clear();
  return absl::OkStatus();
}

}  // namespace linalgd
