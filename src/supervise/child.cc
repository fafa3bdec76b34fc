#include "supervise/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "base/clock.h"
#include "base/text.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLongestLine = 1000;

// A copy under a number that the child's own descriptors cannot collide with.
Descriptor HighCopy(int descriptor) {
  return Descriptor(CheckSystem(fcntl(descriptor, F_DUPFD_CLOEXEC, 10), "fcntl"));
}

std::vector<char*> Pointers(std::vector<std::string>& texts, char** more = nullptr) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size());
  for (std::string& text : texts) pointers.push_back(text.data());
  while (more != nullptr && *more != nullptr) pointers.push_back(*more++);
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Child::Child(const std::filesystem::path& program, std::vector<std::string> arguments,
             std::vector<std::string> settings, int passed, LineListener listener)
    : listener_(std::move(listener)) {
  std::array<int, 2> ends{};
  CheckSystem(pipe2(ends.data(), O_CLOEXEC), "pipe");
  output_ = Descriptor(ends[0]);
  const Descriptor sink = HighCopy(Descriptor(ends[1]).get());
  CheckSystem(fcntl(output_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  const Descriptor gift = passed >= 0 ? HighCopy(passed) : Descriptor();
  arguments.insert(arguments.begin(), program);
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(settings, environ);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, sink.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, sink.get(), STDERR_FILENO);
  if (gift) posix_spawn_file_actions_adddup2(&actions, gift.get(), kPassedDescriptor);

  // The server blocks the signals that it waits for, and a child would inherit that.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::runtime_error(Cat("cannot run ", program.string(), ": ",
                                 std::generic_category().message(error),
                                 ". Build or install it, or name its folder in --worker-dir"));
  }
}

Child::~Child() {
  Kill();
  const Time deadline = Now() + 2s;
  while (!reaped_ && waitpid(pid_, nullptr, WNOHANG) == 0 && Now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

void Child::ReadOutput() {
  // One pipeful at most, so that a program that never stops printing cannot hold us.
  std::array<char, 4096> buffer{};
  for (int round = 0; output_ && round < 16; ++round) {
    const ssize_t size = read(output_.get(), buffer.data(), buffer.size());
    if (size < 0) return;
    if (size == 0) {
      EndLine();
      output_ = Descriptor();
    }
    for (const char letter : std::string_view(buffer.data(), size)) {
      if (letter == '\n') {
        EndLine();
      } else if (line_.size() < kLongestLine) {
        line_ += letter;
      }
    }
  }
}

void Child::EndLine() {
  if (line_.empty()) return;
  last_line_ = std::exchange(line_, {});
  listener_(last_line_);
}

void Child::Kill() const {
  if (reaped_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
}

std::optional<Exit> Child::Reap() {
  int status = 0;
  if (reaped_ || waitpid(pid_, &status, WNOHANG | WUNTRACED) != pid_) return std::nullopt;
  stopped_ = WIFSTOPPED(status);
  if (stopped_) return std::nullopt;
  reaped_ = true;
  ReadOutput();
  EndLine();
  return Exit{WIFSIGNALED(status) ? WTERMSIG(status) : 0, WEXITSTATUS(status), last_line_};
}

}  // namespace linalgd
