#include "server/observe/metrics.h"

#include <absl/status/status.h>
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <map>

#include "ops/array_plans.h"
#include "server/call/statuses.h"
#include "server/observe/gauges.h"
#include "server/observe/tenant_series.h"
#include "server/sockets/page_server.h"
#include "wire/request.h"

namespace linalgd {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Labels;
using prometheus::Registry;

constexpr std::array kStageNames = {"admit", "receive", "queue", "compute", "reply"};

Labels RequestLabels(std::string_view op, std::optional<Reason> failure) {
  const auto code = static_cast<absl::StatusCode>(failure ? CodeOf(*failure) : grpc::OK);
  return {{"op", std::string(op)}, {"code", absl::StatusCodeToString(code)}};
}

Labels MatrixLabels(std::string_view op, Cause cause) {
  return {{"op", std::string(op)},
          {"outcome", std::string(kCauseNames.at(static_cast<size_t>(cause)))}};
}

// Renders the page, and counts that under the names that prometheus-cpp's own server gives.
class Scrapes {
 public:
  Scrapes(std::shared_ptr<Registry> registry, std::function<Snapshot()> snapshot)
      : registry_(std::move(registry)), snapshot_(std::move(snapshot)) {}

  std::string operator()() const {
    const Time start = Now();
    const prometheus::TextSerializer serializer;
    const Snapshot snapshot = snapshot_();
    std::string text = serializer.Serialize(registry_->Collect()) +
                       serializer.Serialize(CollectGauges(snapshot)) +
                       serializer.Serialize(CollectTenants(snapshot.tenants));
    count_.Increment();
    bytes_.Increment(static_cast<double>(text.size()));
    latencies_.Observe(1e6 * ToSeconds(Now() - start));
    return text;
  }

 private:
  Counter& Total(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry_).Add({});
  }

  std::shared_ptr<Registry> registry_;
  std::function<Snapshot()> snapshot_;
  Counter& count_ = Total("exposer_scrapes_total", "Scrapes.");
  Counter& bytes_ = Total("exposer_transferred_bytes_total", "Their pages.");
  prometheus::Summary& latencies_ =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("Their microseconds.")
          .Register(*registry_)
          .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
};

}  // namespace

struct Metrics::Series {
  Family<Counter>& Counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Family<Histogram>& Histograms(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }
  Labels Device(int slot, const std::string& name = "", std::string_view value = "") const {
    return slot < std::ssize(devices) ? DeviceLabels(devices[slot], Cat(slot), name, value)
                                      : DeviceLabels({.name = "cpu"}, "rescue", name, value);
  }
  Labels Miss(int slot, std::string_view op, Blame blame) const {
    return {{"device", slot < std::ssize(devices) ? devices[slot].name : "cpu"},
            {"op", std::string(op)},
            {"cause", std::string(kBlameNames.at(static_cast<size_t>(blame)))}};
  }

  std::vector<DeviceSpec> devices;
  std::shared_ptr<Registry> registry = std::make_shared<Registry>();

  Family<Counter>& requests = Counters("linalgd_requests_total", "Calls, by their gRPC status.");
  Family<Counter>& matrices = Counters("linalgd_matrices_total", "Matrices of answered calls.");
  Family<Counter>& refusals =
      Counters("linalgd_refusals_total", "RPCs and connections that were turned away.");
  Family<Counter>& bytes =
      Counters("linalgd_transferred_bytes_total", "Tensors of answered calls.");
  Family<Counter>& faults =
      Counters("linalgd_device_faults_total", "Worker processes that failed.");
  Family<Counter>& replacements =
      Counters("linalgd_worker_replacements_total", "Workers whose abandoned jobs blocked a call.");
  Family<Counter>& jobs = Counters("linalgd_jobs_total", "Jobs, by how they ended.");
  Family<Counter>& busy = Counters("linalgd_device_busy_seconds_total", "Time with a job running.");
  Family<Counter>& fallbacks = Counters("linalgd_fallback_matrices_total",
                                        "Matrices that a fast path handed to the fallback path.");
  Family<Counter>& misses =
      Counters("linalgd_verification_failures_total", "Matrices whose answer missed its check.");
  Family<Counter>& rescues = Counters("linalgd_cpu_rescues_total", "Calls sent to the rescue CPU.");
  Counter& bytes_in = bytes.Add({{"direction", "in"}});
  Counter& bytes_out = bytes.Add({{"direction", "out"}});
  Counter& replays =
      Counters("linalgd_replayed_requests_total", "Calls run again after a worker's loss.").Add({});

  Family<Histogram>& durations =
      Histograms("linalgd_request_duration_seconds", "From a call's arrival to its answer.");
  Histogram& merged = Histograms("linalgd_merged_calls", "Calls in one job.")
                          .Add({}, Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32, 64, 128, 256});
  Histogram& recoveries =
      Histograms("linalgd_recovery_duration_seconds",
                 "From a worker's loss until its device serves and its calls have run again.")
          .Add({}, Histogram::BucketBoundaries{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120});
  std::array<Histogram*, kStageNames.size()> stages{};

  // A family finds a series under its lock, by labels that must be built first. So the series that
  // every good call touches are kept at hand.
  struct OfGoodCall {
    Counter& requests;
    Histogram& durations;
    Counter* matrices = nullptr;  // Of an operation that computes.
  };
  std::map<std::string_view, OfGoodCall> of_good_call;
};

// Counters exist at 0 from the start, since an increase from nothing is invisible to Prometheus.
Metrics::Metrics(std::vector<DeviceSpec> devices)
    : series_(std::make_unique<Series>(Series{std::move(devices)})) {
  Series& s = *series_;
  auto& stages = s.Histograms("linalgd_stage_duration_seconds", "A call's time in each stage.");
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    s.stages.at(stage) = &stages.Add({{"stage", kStageNames.at(stage)}}, SecondsBuckets());
  }
  const auto add = [&](std::string_view op) -> Series::OfGoodCall& {
    s.requests.Add(RequestLabels(op, Reason::kInternal));
    s.requests.Add(RequestLabels(op, Reason::kNoDevice));
    const Series::OfGoodCall good{s.requests.Add(RequestLabels(op, std::nullopt)),
                                  s.durations.Add({{"op", std::string(op)}}, SecondsBuckets())};
    return s.of_good_call.emplace(op, good).first->second;
  };
  std::ranges::for_each(wire::kMovingOperations, add);
  std::ranges::for_each(AllArraySteps(), add, &Operation::name);
  for (const Operation& operation : AllOperations()) {
    add(operation.name).matrices = &s.matrices.Add(MatrixLabels(operation.name, Cause{}));
    for (size_t cause = 0; cause < kCauseNames.size(); ++cause) {
      s.matrices.Add(MatrixLabels(operation.name, static_cast<Cause>(cause)));
    }
  }
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
    if (!IsRefusal(static_cast<Reason>(reason))) continue;
    s.refusals.Add({{"reason", Lowercase(kReasonNames.at(reason))}});
  }
  for (const std::string_view name : kClosureNames) s.refusals.Add({{"reason", std::string(name)}});
  for (const std::string_view cause : kRescueCauseNames)
    s.rescues.Add({{"cause", std::string(cause)}});
  for (int slot = 0; slot < std::ssize(s.devices); ++slot) {
    for (const std::string_view fault : kFaultNames) s.faults.Add(s.Device(slot, "error", fault));
    for (const std::string_view end : kJobEndNames) s.jobs.Add(s.Device(slot, "outcome", end));
    s.busy.Add(s.Device(slot));
    s.replacements.Add(s.Device(slot));
    s.fallbacks.Add(s.Device(slot));
  }
  for (int slot = 0; slot <= std::ssize(s.devices); ++slot) {
    for (const Operation& operation : AllOperations()) {
      for (const Blame blame : {Blame::kMethod, Blame::kDevice})
        s.misses.Add(s.Miss(slot, operation.name, blame));
    }
  }
}

Metrics::~Metrics() = default;

void Metrics::CountRequest(std::string_view op, std::optional<Reason> failure, Duration duration) {
  if (!failure) {
    const Series::OfGoodCall& good = series_->of_good_call.at(op);
    good.requests.Increment();
    good.durations.Observe(ToSeconds(duration));
    return;
  }
  series_->requests.Add(RequestLabels(op, failure)).Increment();
  series_->durations.Add({{"op", std::string(op)}}, SecondsBuckets()).Observe(ToSeconds(duration));
}

void Metrics::CountRefusal(Reason reason) {
  series_->refusals.Add({{"reason", Lowercase(Name(reason))}}).Increment();
}

void Metrics::CountRefusal(Closure closure) {
  const std::string name(kClosureNames.at(static_cast<size_t>(closure)));
  series_->refusals.Add({{"reason", name}}).Increment();
}

void Metrics::CountMatrices(std::string_view op, Cause cause, int64_t count) {
  Counter& counter = cause == Cause{} ? *series_->of_good_call.at(op).matrices
                                      : series_->matrices.Add(MatrixLabels(op, cause));
  counter.Increment(static_cast<double>(count));
}

void Metrics::CountBytes(int64_t in, int64_t out) {
  series_->bytes_in.Increment(static_cast<double>(in));
  series_->bytes_out.Increment(static_cast<double>(out));
}

void Metrics::TimeStage(Stage stage, Duration duration) {
  series_->stages.at(static_cast<size_t>(stage))->Observe(ToSeconds(duration));
}

void Metrics::CountFault(int slot, Fault fault) {
  series_->faults.Add(series_->Device(slot, "error", Name(fault))).Increment();
}

void Metrics::CountReplacement(int slot) {
  series_->replacements.Add(series_->Device(slot)).Increment();
}

void Metrics::CountJob(int slot, JobEnd end, size_t calls, Duration busy) {
  const std::string_view outcome = kJobEndNames.at(static_cast<size_t>(end));
  series_->jobs.Add(series_->Device(slot, "outcome", outcome)).Increment();
  series_->busy.Add(series_->Device(slot)).Increment(ToSeconds(busy));
  series_->merged.Observe(static_cast<double>(calls));
}

void Metrics::CountFallbacks(int slot, int64_t matrices) {
  series_->fallbacks.Add(series_->Device(slot)).Increment(static_cast<double>(matrices));
}

void Metrics::CountMisses(int slot, std::string_view op, Blame blame, int64_t matrices) {
  series_->misses.Add(series_->Miss(slot, op, blame)).Increment(static_cast<double>(matrices));
}

void Metrics::CountReplay() { series_->replays.Increment(); }

void Metrics::CountRescue(RescueCause cause) {
  const std::string name(kRescueCauseNames.at(static_cast<size_t>(cause)));
  series_->rescues.Add({{"cause", name}}).Increment();
}

void Metrics::TimeRecovery(Duration duration) { series_->recoveries.Observe(ToSeconds(duration)); }

std::shared_ptr<void> Metrics::Expose(std::string& address, std::function<Snapshot()> snapshot) {
  auto port = std::make_unique<Port>(address);
  if (!port->is_open()) {
    throw std::runtime_error(Cat("cannot listen on ", address, " (--metrics-listen): the port is ",
                                 "in use, or the address is not this machine's"));
  }
  address = Cat(address.substr(0, address.rfind(':') + 1), port->number());
  return std::make_shared<PageServer>(
      std::move(port), PageServer::Page{"/metrics", "text/plain; version=0.0.4; charset=utf-8",
                                        Scrapes(series_->registry, std::move(snapshot))});
}

}  // namespace linalgd
