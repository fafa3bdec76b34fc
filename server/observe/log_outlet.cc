#include "server/observe/log_outlet.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>
#include <utility>

namespace linalgd::log {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMostUnwrittenBytes = int64_t{1} << 20;
// A reader that takes longer over a line is not waited for again until it has caught up.
constexpr Duration kLongestOutage = 50ms;
constexpr Duration kFlushTimeout = 1s;

bool IsFile(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

// What cannot be written is lost, since there is nowhere to say so.
void WriteAll(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(STDERR_FILENO, text.data(), text.size());
    if (count > 0) {
      text.remove_prefix(count);
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd watched{STDERR_FILENO, POLLOUT, 0};
      poll(&watched, 1, -1);
    } else {
      return;
    }
  }
}

}  // namespace

Outlet::Outlet(std::function<void(int64_t)> on_loss)
    : on_loss_(std::move(on_loss)), is_file_(IsFile(STDERR_FILENO)) {
  if (is_file_) return;
  // The thread inherits the mask, and must not take the signals that the server waits for.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread(&Outlet::Loop, this).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Outlet::Put(std::string_view line) {
  std::unique_lock lock(mutex_);
  if (is_file_) {
    WriteAll(line);
    return;
  }
  if (taken_bytes_ - written_bytes_ >= kMostUnwrittenBytes) {
    ++dropped_lines_;
    return;
  }
  queued_ += line;
  const int64_t end = taken_bytes_ += std::ssize(line);
  changed_.notify_all();
  if (!changed_.wait_for(lock, kLongestOutage, [&] { return behind_ || written_bytes_ >= end; })) {
    behind_ = true;
  }
}

void Outlet::Flush() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kFlushTimeout, [&] { return written_bytes_ == taken_bytes_; });
}

void Outlet::Loop() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !queued_.empty(); });
    const std::string text = std::exchange(queued_, {});
    lock.unlock();
    WriteAll(text);
    lock.lock();
    written_bytes_ += std::ssize(text);
    changed_.notify_all();
    if (const int64_t lines = std::exchange(dropped_lines_, 0); lines > 0) {
      behind_ = true;  // This thread cannot wait for itself.
      lock.unlock();
      on_loss_(lines);
      lock.lock();
    }
    if (queued_.empty()) behind_ = false;
  }
}

}  // namespace linalgd::log
