// The checked longjmp refuses to go to another stack.
#undef _FORTIFY_SOURCE
#include "tests/cpp/emulator/threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <vector>

namespace linalgd::emulator {

Place place;

namespace {

constexpr size_t kStackBytes = size_t{128} << 10;
constexpr std::byte kDirt{0xff};

// swapcontext makes a system call, so it serves only to get onto a new stack.
// NOLINTBEGIN(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
struct Fiber {
  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
  jmp_buf state{};
  bool started = false;
  Barrier barrier = Barrier::kEnd;
  unsigned exchanges = 0;
};

struct Machine {
  std::deque<Fiber> fibers;
  Fiber* running = nullptr;
  jmp_buf scheduler{};
  const std::function<void()>* kernel = nullptr;
  // Two in turn, since a lane may give its next word before the others have read the last.
  std::array<std::array<unsigned, kLanes>, 2> words{};
  std::minstd_rand random;
};

Machine& TheMachine() {
  static Machine machine;
  return machine;
}

[[noreturn]] void Fail(const char* why) {
  std::cerr << "block " << place.block.x << ", thread " << place.thread.x << ": " << why << '\n';
  std::abort();
}

void FiberMain() {
  while (true) {
    (*TheMachine().kernel)();
    Wait(Barrier::kEnd);
  }
}

[[gnu::noinline]] void Start(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = kStackBytes};
  makecontext(&context, FiberMain, 0);
  fiber.started = true;
  setcontext(&context);
}

[[gnu::noinline]] void Resume(Machine& machine, Fiber& fiber) {
  machine.running = &fiber;
  if (_setjmp(machine.scheduler) != 0) return;
  if (fiber.started) _longjmp(fiber.state, 1);
  Start(fiber);
}

// Until it meets the block's barrier, or ends.
Barrier RunWarp(Machine& machine, unsigned first) {
  const unsigned of_block = place.block.x % place.cluster_size * place.block_size.x;
  const unsigned lanes = std::min<unsigned>(kLanes, place.block_size.x - first);
  while (true) {
    const bool backwards = machine.random() % 2 == 0;
    for (unsigned k = 0; k < lanes; ++k) {
      place.thread.x = first + (backwards ? lanes - 1 - k : k);
      Resume(machine, machine.fibers[of_block + place.thread.x]);
    }
    const Barrier barrier = machine.running->barrier;
    for (unsigned k = 0; k < lanes; ++k) {
      if (machine.fibers[of_block + first + k].barrier != barrier)
        Fail("the lanes of a warp have parted");
    }
    if (barrier >= Barrier::kBlock) return barrier;
  }
}

// Until it meets the cluster's barrier, or ends.
Barrier RunBlock(Machine& machine) {
  std::vector<unsigned> warps;
  for (unsigned first = 0; first < place.block_size.x; first += kLanes) warps.push_back(first);
  while (true) {
    std::ranges::shuffle(warps, machine.random);
    const Barrier barrier = RunWarp(machine, warps.front());
    for (const unsigned first : std::span(warps).subspan(1)) {
      if (RunWarp(machine, first) != barrier) Fail("the warps of a block have parted");
    }
    if (barrier > Barrier::kBlock) return barrier;
  }
}

void RunCluster(Machine& machine, unsigned first, std::vector<std::vector<std::byte>>& shared) {
  std::vector<unsigned> ranks(shared.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  for (size_t ended = 0; ended == 0;) {
    std::ranges::shuffle(ranks, machine.random);
    for (const unsigned rank : ranks) {
      place.block.x = first + rank;
      place.shared = shared[rank].data();
      ended += RunBlock(machine) == Barrier::kEnd ? 1 : 0;
    }
    if (ended != 0 && ended != ranks.size()) Fail("a block has ended while another waits for it");
  }
}

}  // namespace

void RunGrid(const cuda::Context& context, cuda::Grid grid, const std::function<void()>& kernel,
             int cluster_size) {
  constexpr size_t kGuardBytes = 1024;
  constexpr int kMostThreads = 1024;
  if (grid.blocks < 1 || grid.threads < 1 || grid.threads > kMostThreads) Fail("an invalid grid");
  if (grid.shared_bytes > std::max<int64_t>(context.shared_bytes(), cuda::kSharedBytesOfEveryCard))
    Fail("more shared memory than the card has");
  Machine& machine = TheMachine();
  machine.kernel = &kernel;
  const int threads = grid.threads * cluster_size;
  while (std::ssize(machine.fibers) < threads) machine.fibers.emplace_back();
  std::vector shared(cluster_size, std::vector<std::byte>(grid.shared_bytes + kGuardBytes));
  place = {.block_size = {static_cast<unsigned>(grid.threads)},
           .grid_size = {static_cast<unsigned>(grid.blocks)},
           .cluster_size = static_cast<unsigned>(cluster_size)};
  for (unsigned first = 0; first < grid.blocks; first += cluster_size) {
    for (auto& bytes : shared) std::ranges::fill(bytes, kDirt);
    RunCluster(machine, first, shared);
    for (const auto& bytes : shared) {
      if (std::count(bytes.end() - kGuardBytes, bytes.end(), kDirt) != kGuardBytes)
        Fail("a write beyond shared memory");
    }
  }
}

void Wait(Barrier barrier) {
  Machine& machine = TheMachine();
  machine.running->barrier = barrier;
  if (_setjmp(machine.running->state) == 0) _longjmp(machine.scheduler, 1);
}
// NOLINTEND(cert-err52-cpp,modernize-avoid-setjmp-longjmp)

const unsigned* Exchange(Barrier barrier, unsigned word) {
  Machine& machine = TheMachine();
  auto& words = machine.words.at(machine.running->exchanges++ % 2);
  words.at(place.thread.x % kLanes) = word;
  Wait(barrier);
  return words.data();
}

}  // namespace linalgd::emulator
