#include "schedule/engine.h"

#include <algorithm>

namespace linalgd {
namespace {

// A worker may miss all but one of these before it is given up.
constexpr int kHeartbeatsPerTimeout = 8;

}  // namespace

bool EngineStatus::AnyIs(WorkerState state) const {
  return std::ranges::count(workers, state, &WorkerStatus::state) > 0;
}

bool EngineStatus::AllAre(WorkerState state) const {
  return std::ranges::count(workers, state, &WorkerStatus::state) == std::ssize(workers);
}

Engine::Engine(const EngineOptions& options, Observer& observer)
    : processes_(options.worker_folder,
                 options.supervisor.heartbeat_timeout / kHeartbeatsPerTimeout,
                 std::bind_front(&Observer::WorkerPrinted, &observer)),
      supervisor_(options.devices, options.rescue, options.supervisor, processes_, Now,
                  std::bind_front(&Observer::StateChanged, &observer)),
      scheduler_(options.scheduler, supervisor_, processes_, observer, Now),
      thread_([this] { Loop(); }) {}

Engine::~Engine() {
  Close({Reason::kShuttingDown, "the server is shutting down"});
  stopping_ = true;
  thread_.join();
}

void Engine::Loop() {
  const Subprocesses::DoneListener done = std::bind_front(&Scheduler::OnDone, &scheduler_);
  std::vector<pollfd> watched;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    processes_.Deliver(watched, supervisor_, done);
    scheduler_.Advance();
    watched = processes_.Watched();
    const auto patience = std::chrono::ceil<std::chrono::milliseconds>(processes_.patience());
    lock.unlock();
    poll(watched.data(), watched.size(), static_cast<int>(patience.count()));
    lock.lock();
  }
  processes_.KillAll();
}

CallId Engine::Submit(Call call) {
  const std::scoped_lock lock(mutex_);
  if (closed_) throw Error(*closed_);
  return scheduler_.Submit(std::move(call));
}

void Engine::Cancel(CallId call, const Error& error) {
  const std::scoped_lock lock(mutex_);
  scheduler_.Cancel(call, error);
}

void Engine::Close(const Error& error) {
  const std::scoped_lock lock(mutex_);
  closed_ = error;
  scheduler_.CancelAll(error);
}

void Engine::Drain(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  if (!supervisor_.Drain(device)) RefuseDevice(device);
}

void Engine::Resume(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  if (!supervisor_.Resume(device)) RefuseDevice(device);
}

void Engine::RefuseDevice(const std::string& device) const {
  std::vector<std::string> names;
  names.reserve(supervisor_.rescue_slot());
  for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
    names.push_back(supervisor_.device(slot).name);
  }
  Fail(Reason::kUnknownDevice, "there is no device ", Excerpt(device), "; this server has ",
       Join(names, ", "));
}

EngineStatus Engine::status() const {
  const std::scoped_lock lock(mutex_);
  EngineStatus status{.queued_calls = scheduler_.queued_calls(),
                      .rescue_pid = supervisor_.status(supervisor_.rescue_slot()).pid};
  for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
    status.workers.push_back(supervisor_.status(slot));
  }
  return status;
}

}  // namespace linalgd
