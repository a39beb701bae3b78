#include "service/base/logs.h"

#include <fmt/chrono.h>
#include <spdlog/formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdio>

#include "proto/json.h"
#include "status/text.h"

namespace factord::service {
namespace {

std::string LogLine(bool json, const spdlog::details::log_msg& entry) {
  const std::string time =
      fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(entry.time)),
                  entry.time.time_since_epoch() / std::chrono::milliseconds(1) % 1000);
  const auto level = spdlog::level::to_string_view(entry.level);
  const std::string text = Printable({entry.payload.data(), entry.payload.size()});
  if (!json) return fmt::format("{} {} {}\n", time, level, text);
  return fmt::format("{{\"time\":\"{}\",\"level\":\"{}\",\"message\":{}}}\n", time, level,
                     proto::JsonString(text));
}

class LineFormatter final : public spdlog::formatter {
 public:
  explicit LineFormatter(bool json) : json_(json) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    out.append(LogLine(json_, entry));
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>(json_);
  }

 private:
  const bool json_;
};

}  // namespace

void OpenLog(bool json, const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("factord"));
  spdlog::set_formatter(std::make_unique<LineFormatter>(json));
  spdlog::set_level(spdlog::level::from_str(level));
}

void Announce(bool json, const std::string& text) {
  fmt::print("{}", json ? LogLine(json, {"", spdlog::level::info, text}) : text + "\n");
  std::fflush(stdout);
}

}  // namespace factord::service
