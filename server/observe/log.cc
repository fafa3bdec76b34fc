#include "server/observe/log.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "server/observe/log_outlet.h"

namespace linalgd::log {
namespace {

constexpr Duration kThrottleInterval = std::chrono::seconds(1);

void ReportLoss(int64_t lines) {
  Write(Level::kWarning, "the log's reader fell behind", {{"lines_dropped", lines}});
}

class OutletSink : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    outlet_.Put({line.data(), line.size()});
  }
  void flush_() override { outlet_.Flush(); }

  Outlet outlet_{ReportLoss};
};

struct Settings {
  spdlog::logger logger{"", std::make_shared<OutletSink>()};
  bool json = false;
};

// Never destroyed, since gRPC's threads may log while the process exits.
Settings& TheSettings() {
  static auto* const kSettings = new Settings;
  return *kSettings;
}

spdlog::level::level_enum ToSpdlog(Level level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

bool IsBareWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._:/-+").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

class GrpcSink : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const bool serious = entry.log_severity() >= absl::LogSeverity::kError;
    Write(serious ? Level::kWarning : Level::kDebug, "gRPC says",
          {{"detail", entry.text_message()}});
  }
};

}  // namespace

void Configure(const std::string& format, const std::string& level) {
  Settings& settings = TheSettings();
  settings.json = format == "json";
  settings.logger.set_level(spdlog::level::from_str(level));
  settings.logger.set_pattern(settings.json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                                            : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                              spdlog::pattern_time_type::utc);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new GrpcSink);
}

bool Enabled(Level level) { return TheSettings().logger.should_log(ToSpdlog(level)); }

void Write(Level level, std::string_view message, Fields fields) {
  if (!Enabled(level)) return;
  const bool json = TheSettings().json;
  std::string line = json ? R"("message":)" + Quote(message) : std::string(message);
  for (const Field& field : fields) {
    line += json ? Cat(',', Quote(field.key), ':') : Cat(' ', field.key, '=');
    const bool bare = field.is_number || (!json && IsBareWord(field.value));
    line += bare ? field.value : Quote(field.value);
  }
  TheSettings().logger.log(ToSpdlog(level), spdlog::string_view_t(line));
}

void Flush() { TheSettings().logger.flush(); }

std::optional<int64_t> Throttle::Pass() {
  const std::scoped_lock lock(mutex_);
  const Time now = Now();
  if (now < next_) {
    ++left_out_;
    return std::nullopt;
  }
  next_ = now + kThrottleInterval;
  return std::exchange(left_out_, 0);
}

}  // namespace linalgd::log
