#include "schedule/engine.h"

#include <algorithm>

namespace linalgd {
namespace {

// A worker may miss all but one of these before it is given up.
constexpr int kHeartbeatsPerTimeout = 8;
// Sending a reply takes about as long as waking a thread, so each woken thread sends a few.
constexpr ptrdiff_t kRepliesPerThread = 4;

thread_local bool is_gathering = false;

}  // namespace

bool EngineStatus::AnyIs(WorkerState state) const {
  return std::ranges::count(workers, state, &WorkerStatus::state) > 0;
}

bool EngineStatus::AllAre(WorkerState state) const {
  return std::ranges::count(workers, state, &WorkerStatus::state) == std::ssize(workers);
}

Engine::Engine(const EngineOptions& options, Observer& observer)
    : post_(options.post),
      spin_(options.spin),
      processes_(options.worker_folder,
                 options.supervisor.heartbeat_timeout / kHeartbeatsPerTimeout, options.spin,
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
  Time spin_until;
  const auto done = [&](ProcessId process, const ipc::Done& message) {
    spin_until = Now() + spin_;
    scheduler_.OnDone(process, message);
  };
  const Subprocesses::JobListeners listeners{
      done, std::bind_front(&Scheduler::OnRecomputing, &scheduler_),
      std::bind_front(&Scheduler::OnMissed, &scheduler_)};
  std::vector<pollfd> watched;
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    processes_.Deliver(watched, supervisor_, listeners);
    TakeInbox();
    scheduler_.Advance();
    watched = processes_.Watched();
    const auto poll_interval =
        std::chrono::ceil<std::chrono::milliseconds>(processes_.poll_interval());
    const bool forgets = !ended_.empty() && processes_.HasPassing();
    Unlock(lock);
    // The replies have left, and their clients' next calls are yet to come.
    if (forgets) {
      lock.lock();
      processes_.ForgetPassed();
      Unlock(lock);
    }

    int ready = 0;
    while (ready == 0 && Now() < spin_until) ready = poll(watched.data(), watched.size(), 0);
    if (ready == 0) poll(watched.data(), watched.size(), static_cast<int>(poll_interval.count()));
  }
  const std::scoped_lock lock(mutex_);
  processes_.KillAll();
}

void Engine::TakeInbox() {
  std::vector<RecordPtr> records;
  {
    const std::scoped_lock lock(inbox_mutex_);
    records.swap(inbox_);
  }
  if (records.empty()) return;
  if (!closed_) {
    scheduler_.Submit(records);
    return;
  }
  for (const RecordPtr& record : records)
    std::exchange(record->call.finish, nullptr)({.error = closed_});
}

void Engine::Unlock(std::unique_lock<std::mutex>& lock) {
  std::vector<Task> ended;
  const auto has_mail = [&] {
    const std::scoped_lock inbox_lock(inbox_mutex_);
    return !inbox_.empty();
  };
  do {
    TakeInbox();
    std::ranges::move(std::exchange(ended_, {}), std::back_inserter(ended));
    lock.unlock();
  } while (has_mail() && lock.try_lock());

  const bool hand_over = post_ && ended.size() > 1;
  while (hand_over && !ended.empty()) {
    const auto from = ended.end() - std::min(std::ssize(ended), kRepliesPerThread);
    post_([some = std::vector(std::move_iterator(from), std::move_iterator(ended.end()))] {
      for (const Task& task : some) task();
    });
    ended.erase(from, ended.end());
  }
  for (const Task& task : ended) task();
}

CallId Engine::Submit(Call call) {
  call.finish = [this, finish = std::move(call.finish)](Outcome outcome) mutable {
    ended_.emplace_back(
        [finish = std::move(finish), outcome = std::move(outcome)] { finish(outcome); });
  };
  RecordPtr record = scheduler_.MakeRecord(std::move(call));
  const CallId id = record->id;
  {
    const std::scoped_lock lock(inbox_mutex_);
    inbox_.push_back(std::move(record));
  }
  if (!is_gathering) HandOver();
  return id;
}

void Engine::Gather(const std::function<void()>& submit) {
  const auto end = [this] {
    is_gathering = false;
    HandOver();
  };
  is_gathering = true;
  try {
    submit();
  } catch (...) {
    end();
    throw;
  }
  end();
}

void Engine::HandOver() {
  if (std::unique_lock lock(mutex_, std::try_to_lock); lock) Unlock(lock);
}

void Engine::Supply(CallId call, size_t unsupplied) {
  std::unique_lock lock(mutex_);
  TakeInbox();
  scheduler_.Supply(call, unsupplied);
  Unlock(lock);
}

void Engine::Cancel(CallId call, const Error& error) {
  std::unique_lock lock(mutex_);
  TakeInbox();
  scheduler_.Cancel(call, error);
  Unlock(lock);
}

void Engine::NoteLackOfMemory(const Account* own) {
  std::unique_lock lock(mutex_);
  scheduler_.NoteLackOfMemory(own);
  Unlock(lock);
}

void Engine::Close(const Error& error) {
  std::unique_lock lock(mutex_);
  closed_ = error;
  scheduler_.CancelAll(error);
  Unlock(lock);
}

void Engine::Drain(const std::string& device) { Command(&Supervisor::Drain, device); }

void Engine::Resume(const std::string& device) { Command(&Supervisor::Resume, device); }

void Engine::Command(bool (Supervisor::*command)(const std::string&), const std::string& device) {
  std::unique_lock lock(mutex_);
  const bool known = (supervisor_.*command)(device);
  Unlock(lock);
  if (known) return;
  std::vector<std::string> names;
  for (const WorkerStatus& worker : status().workers) names.push_back(worker.device.name);
  Fail(Reason::kUnknownDevice, "there is no device ", Excerpt(device), "; this server has ",
       Join(names, ", "));
}

EngineStatus Engine::status() {
  std::unique_lock lock(mutex_);
  EngineStatus status{.queued_calls = scheduler_.queued_calls(),
                      .rescue_pid = supervisor_.status(supervisor_.rescue_slot()).pid};
  for (int slot = 0; slot < supervisor_.rescue_slot(); ++slot) {
    status.workers.push_back(supervisor_.status(slot));
  }
  Unlock(lock);
  return status;
}

}  // namespace linalgd
