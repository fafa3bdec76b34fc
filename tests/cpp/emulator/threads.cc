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
#include <random>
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
  const unsigned lanes = std::min<unsigned>(kLanes, place.block_size.x - first);
  while (true) {
    const bool backwards = machine.random() % 2 == 0;
    for (unsigned k = 0; k < lanes; ++k) {
      place.thread.x = first + (backwards ? lanes - 1 - k : k);
      Resume(machine, machine.fibers[place.thread.x]);
    }
    const Barrier barrier = machine.running->barrier;
    for (unsigned k = 0; k < lanes; ++k) {
      if (machine.fibers[first + k].barrier != barrier) Fail("the lanes of a warp have parted");
    }
    if (barrier >= Barrier::kBlock) return barrier;
  }
}

void RunBlock(Machine& machine) {
  std::vector<unsigned> warps;
  for (unsigned first = 0; first < place.block_size.x; first += kLanes) warps.push_back(first);
  for (size_t ended = 0; ended == 0;) {
    std::ranges::shuffle(warps, machine.random);
    for (const unsigned first : warps) ended += RunWarp(machine, first) == Barrier::kEnd ? 1 : 0;
    if (ended != 0 && ended != warps.size()) Fail("a warp has ended while another waits for it");
  }
}

}  // namespace

void RunGrid(cuda::Grid grid, const std::function<void()>& kernel) {
  constexpr size_t kGuardBytes = 1024;
  constexpr int kMostThreads = 1024;
  if (grid.blocks < 1 || grid.threads < 1 || grid.threads > kMostThreads) Fail("an invalid grid");
  Machine& machine = TheMachine();
  machine.kernel = &kernel;
  while (std::ssize(machine.fibers) < grid.threads) machine.fibers.emplace_back();
  std::vector<std::byte> shared(grid.shared_bytes + kGuardBytes);
  place = {.block_size = {static_cast<unsigned>(grid.threads)},
           .grid_size = {static_cast<unsigned>(grid.blocks)},
           .shared = shared.data()};
  for (; place.block.x < grid.blocks; ++place.block.x) {
    std::ranges::fill(shared, kDirt);
    RunBlock(machine);
    if (std::count(shared.end() - kGuardBytes, shared.end(), kDirt) != kGuardBytes) {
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
