// The C++ client of linalgd.
#pragma once

#include <grpcpp/support/status.h>

#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "linalgd/arrays.h"
#include "linalgd/operations.h"
#include "linalgd/pipeline.h"
#include "linalgd/v1/admin.pb.h"
#include "linalgd/v1/compute.pb.h"

namespace linalgd {

struct ClientOptions {
  std::string token;  // Sent as a bearer token.

  // TLS is on if `tls` is set or a file is named. The files are PEM.
  bool tls = false;
  std::string tls_ca;  // The system's roots by default.
  std::string tls_cert;
  std::string tls_key;
  std::string tls_server_name;  // The name to expect, if not the address's.

  // To each replica. A large batch travels on all at once.
  int connections = 8;

  // For each call, with its retries. Zero means none.
  std::chrono::milliseconds timeout{0};
  // How long a call is retried while the server is unavailable, and while it has no room.
  std::chrono::milliseconds patience{std::chrono::seconds(10)};
  std::chrono::milliseconds busy_patience{std::chrono::minutes(5)};

  // The server's --local-socket, on its own host. Small calls then go through it.
  std::string local_socket;
};

struct RunOptions {
  std::optional<std::chrono::milliseconds> timeout;  // In place of the client's.
  // Whether a failed matrix throws LinAlgError. If not, its outputs are NaN.
  bool check = true;
  // The outputs that become resident and do not come back: all, or those named. A pipeline says
  // that by itself.
  bool keep_all = false;
  std::vector<std::string> keep;
  // How long they last unused, in place of the server's default.
  std::optional<std::chrono::milliseconds> ttl;
  // Told of each run of operand or output bytes that has travelled, from several threads at once.
  // Bytes that travel again count again.
  std::function<void(int64_t bytes)> on_transfer;
  // Has the server check every matrix of the answer, whatever its --verify says. The result's
  // `execution.verified()` says whether all were checked and passed.
  bool verify = false;
  // What is kept need have no copy on the host, and may then be lost with its GPU.
  bool on_device = false;
};

struct Result {
  std::map<std::string, Tensor> outputs;
  int64_t failure_count = 0;
  Tensor info;                        // If any matrix failed.
  std::vector<v1::Failure> failures;  // The first few.
  // For a call that travelled in parts: the most attempts, and the mean times, of a part. It is
  // verified only if every part is.
  v1::Execution execution;

  const Tensor& operator[](const std::string& output) const { return outputs.at(output); }
};

struct PipelineResult {
  std::vector<Result> steps;           // Each has its fetched outputs, and its failures.
  std::map<std::string, Tensor> kept;  // By names such as "0.x".
  v1::Execution execution;
  uint64_t pipeline = 0;  // Tells its outputs from those of another.

  // What came back for an output of the pipeline, and its resident tensor, in that output's shape.
  // These throw std::invalid_argument if that was not asked for.
  Tensor Fetched(const Tensor& output) const;
  Tensor Kept(const Tensor& output) const;
};

class LinAlgError : public std::runtime_error {
 public:
  explicit LinAlgError(Result result);
  // For a pipeline, whose first step with a failure gives result().
  explicit LinAlgError(PipelineResult result);
  const Result& result() const { return *result_; }
  // Null for a single operation.
  const PipelineResult* pipeline() const { return pipeline_.get(); }

 private:
  std::shared_ptr<const PipelineResult> pipeline_;
  std::shared_ptr<const Result> result_;
};

class RpcError : public std::runtime_error {
 public:
  RpcError(const grpc::Status& status, std::string reason, std::optional<int> step = {},
           std::optional<int> pushback_ms = {});

  grpc::StatusCode code() const { return code_; }
  // The server's `linalgd-reason`; empty if the error is gRPC's own.
  const std::string& reason() const { return reason_; }
  // The message alone, which is for people.
  const std::string& details() const { return details_; }
  // The step of a Pipeline that is the cause, from 0, if one is.
  std::optional<int> step() const { return step_; }
  // How long the server asks the caller to wait before a retry. It is negative if none can help.
  std::optional<int> pushback_ms() const { return pushback_ms_; }

 private:
  grpc::StatusCode code_;
  std::string reason_;
  std::string details_;
  std::optional<int> step_;
  std::optional<int> pushback_ms_;
};

namespace detail {
class Connections;
class Scope;
void Cancel(Scope& scope);
}  // namespace detail

// A call that runs on a thread of its own. Destroying this cancels it, and waits for it to end.
template <class Outcome>
class PendingOf {
 public:
  PendingOf(std::shared_ptr<detail::Scope> scope, std::future<Outcome> future)
      : scope_(std::move(scope)), future_(std::move(future)) {}
  PendingOf(PendingOf&&) noexcept = default;
  ~PendingOf() { Cancel(); }

  // Returns whether Get() would return at once.
  bool WaitFor(std::chrono::milliseconds time) const {
    return future_.wait_for(time) == std::future_status::ready;
  }
  // Waits, and returns or throws as Client::Run() does. It may be called once.
  Outcome Get() { return future_.get(); }
  // Get() then throws RpcError with CANCELLED, unless the call has ended.
  void Cancel() {
    if (scope_) detail::Cancel(*scope_);
  }

 private:
  std::shared_ptr<detail::Scope> scope_;
  std::future<Outcome> future_;
};

using Pending = PendingOf<Result>;

// Thread-safe, and cheap to copy. The methods throw RpcError.
class Client {
 public:
  // `address` is any gRPC target, such as "localhost:50051" or "dns:///linalgd-headless:50051".
  // Throws std::invalid_argument for a file that cannot be read.
  explicit Client(const std::string& address, const ClientOptions& options = {});

  // Runs an operation or a pipeline at any size. It is cut into parts, balanced over the healthy
  // replicas, and retried. A call that uses or makes resident tensors goes to their replica. It
  // goes whole if it keeps an output, or has a resident tensor along its leading axis, and so does
  // a pipeline in which a step does not keep that axis. Also throws std::invalid_argument, and
  // LinAlgError.
  Result Run(const Request& request, const RunOptions& options = {}) const;
  Pending Start(Request request, const RunOptions& options = {}) const;
  PipelineResult Run(const Pipeline& pipeline, const RunOptions& options = {}) const;
  PendingOf<PipelineResult> Start(const Pipeline& pipeline, const RunOptions& options = {}) const;

  // A resident tensor serves as any operand. A client keeps all of them on one replica.
  Tensor Upload(const Tensor& tensor, const RunOptions& options = {}) const;
  Tensor Download(const Tensor& resident, const RunOptions& options = {}) const;
  // At once, for all its copies. Releasing it again is no error.
  void Release(const Tensor& resident) const;

  // These are about one replica: the first that can be reached. They are tried once.
  v1::GetServerInfoResponse ServerInfo() const;
  v1::GetStatusResponse Status() const;
  // `service` is "" for readiness, or "liveness".
  bool IsServing(const std::string& service = "") const;
  // Returns once the device's tensors have moved to the host, with the bytes of those that found no
  // room there.
  int64_t Drain(const std::string& device) const;
  void Resume(const std::string& device) const;
  // `seed` chooses the entry that FAULT_KIND_CORRUPT spoils.
  v1::ComputeResponse InjectFault(v1::FaultKind kind, bool once, const v1::ComputeRequest& request,
                                  uint64_t seed = 0) const;

 private:
  std::shared_ptr<detail::Connections> connections_;
};

}  // namespace linalgd
