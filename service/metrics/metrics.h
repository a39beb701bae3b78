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

// What the server tells Prometheus. docs/metrics.md lists it all. Thread-safe.
class Metrics {
 public:
  using Seconds = std::chrono::duration<double>;

  // Every series of these methods is there from the start.
  explicit Metrics(std::span<const Method> methods);

  void CountStarted(const Method& method) { calls_.at(&method).started.Increment(); }
  void CountReceived(const Method& method) { calls_.at(&method).received.Increment(); }
  void CountSent(const Method& method) { calls_.at(&method).sent.Increment(); }
  void CountHandled(const Method& method, const absl::Status& status, Seconds took);

  // For what is no call. A status that is no refusal does not count.
  void CountRefusal(const absl::Status& status);
  void CountRefusal(Refusal reason) { refusals_.at(static_cast<size_t>(reason))->Increment(); }

  void CountSync(const std::filesystem::path& path, Seconds took);
  void CountJob(const v1::Job& ended);

  // `files` is "tokens" or "tls".
  void SetReloadFailing(const std::string& files, bool failing);
  void SetCertificateExpiry(std::chrono::sys_seconds time);

  // In the text format. Models are measured now, so a deleted one leaves no series.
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
