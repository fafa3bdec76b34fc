#include "server/call/programs.h"

#include "server/digest.h"

namespace linalgd {

std::string Programs::Remember(const v1::ComputeRequest& message, Pointer program,
                               const Tenant& tenant) {
  if (program->heap_bytes() > most_bytes_) return "";
  std::string digest = DigestOf(wire::CanonicalForm(message, *program));
  std::string key = tenant.name() + '/' + digest;
  Entries dropped;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return digest;
  }
  bytes_ += program->heap_bytes();
  entries_.emplace_front(key, std::move(program));
  by_key_.emplace(std::move(key), entries_.begin());
  while (bytes_ > most_bytes_) {
    dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
    bytes_ -= dropped.back().second->heap_bytes();
    by_key_.erase(dropped.back().first);
  }
  return digest;
}

Programs::Pointer Programs::Find(const std::string& digest, const Tenant& tenant) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(tenant.name() + '/' + digest);
  if (found == by_key_.end()) {
    Fail(Reason::kUnknownProgram,
         "rerun: this server does not have the program, or has dropped it; send the whole call");
  }
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->second;
}

}  // namespace linalgd
