#ifndef FACTORD_SERVICE_METRICS_METRICS_H_
#define FACTORD_SERVICE_METRICS_METRICS_H_

#include <absl/status/status.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "service/rpc/method.h"
#include "status/refusal.h"

namespace factord::service {

// The server's Prometheus metrics, which docs/metrics.md lists. Thread-safe.
class Metrics {
 public:
  using Seconds = std::chrono::duration<double>;

  // Creates the series of `methods`, so that they exist before the first call.
  explicit Metrics(std::span<const Method> methods);

  void CountStarted(const Method& method) { calls_.at(&method).started.Increment(); }
  void CountReceived(const Method& method) { calls_.at(&method).received.Increment(); }
  void CountSent(const Method& method) { calls_.at(&method).sent.Increment(); }
  void CountHandled(const Method& method, const absl::Status& status, Seconds took);

  // Counts a refusal outside a call. Ignores a status that is not a refusal.
  void CountRefusal(const absl::Status& status);
  void CountRefusal(Refusal reason) { refusals_.at(static_cast<size_t>(reason))->Increment(); }

  void CountSync(const std::filesystem::path& path, Seconds took);
  void CountJob(const v1::Job& ended);

  // `files` is "tokens" or "tls".
  void SetReloadFailing(const std::string& files, bool failing);
  void SetCertificateExpiry(std::chrono::sys_seconds time);

  // Returns all metrics in Prometheus's text format. It measures the models now, so a deleted one
  // leaves no series.
  std::string Render(const Context& context) const;

 private:
  struct CallSeries {
    prometheus::Counter& started;
    prometheus::Counter& received;
    prometheus::Counter& sent;
    prometheus::Counter& succeeded;
    prometheus::Histogram& seconds;
  };

  void AddCallSeries(std::span<const Method> methods);
  prometheus::Counter& Handled(const Method& method, absl::StatusCode code);

  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& handled_;
  prometheus::Family<prometheus::Counter>& jobs_;
  prometheus::Family<prometheus::Gauge>& reload_failing_;
  prometheus::Family<prometheus::Gauge>& certificate_expiry_;
  std::map<const Method*, CallSeries> calls_;
  std::vector<prometheus::Counter*> refusals_;  // By reason.
  prometheus::Histogram* log_syncs_ = nullptr;
  prometheus::Histogram* other_syncs_ = nullptr;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_METRICS_METRICS_H_
