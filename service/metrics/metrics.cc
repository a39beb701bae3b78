#include "service/metrics/metrics.h"

#include <prometheus/text_serializer.h>

#include "service/base/codes.h"
#include "service/metrics/readings.h"

namespace factord::service {
namespace {

const prometheus::Histogram::BucketBoundaries kSecondsBuckets = {
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
    0.025,   0.05,   0.1,     0.25,   1,     2.5,    10};

Labels LabelsOf(const Method& method) {
  const char* type = method.open_upload ? "client_stream" : "server_stream";
  if (method.handle) type = "unary";
  return {{"grpc_service", std::string(method.rpc->service()->full_name())},
          {"grpc_method", std::string(method.rpc->name())},
          {"grpc_type", type}};
}

Labels LabelsOf(v1::JobState state) { return {{"state", LastWords(v1::JobState_Name(state), 2)}}; }

auto& Counters(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

auto& Gauges(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

auto& Histograms(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
}

}  // namespace

// Series start at 0 where they can, since a rate misses the first step of one that appears later.
Metrics::Metrics(std::span<const Method> methods)
    : handled_(Counters(registry_, "grpc_server_handled_total",
                        "Calls that have ended, over gRPC or HTTP.")),
      jobs_(Counters(registry_, "factord_jobs_ended_total", "Fits that have run and ended.")),
      reload_failing_(Gauges(registry_, "factord_reload_failing",
                             "1 while the files of tokens or of TLS have a fault.")),
      certificate_expiry_(Gauges(registry_, "factord_certificate_expiry_timestamp_seconds",
                                 "When the server's certificate runs out.")) {
  AddCallSeries(methods);
  auto& refusals = Counters(registry_, "factord_refusals_total",
                            "Requests and connections that the server turned down.");
  for (const char* reason : kRefusalNames) refusals_.push_back(&refusals.Add({{"reason", reason}}));
  auto& syncs = Histograms(registry_, "factord_fsync_seconds", "The time that a sync took.");
  log_syncs_ = &syncs.Add({{"file", "log"}}, kSecondsBuckets);
  other_syncs_ = &syncs.Add({{"file", "other"}}, kSecondsBuckets);
  for (const auto state :
       {v1::JOB_STATE_SUCCEEDED, v1::JOB_STATE_FAILED, v1::JOB_STATE_CANCELLED}) {
    jobs_.Add(LabelsOf(state));
  }
}

void Metrics::AddCallSeries(std::span<const Method> methods) {
  auto& started = Counters(registry_, "grpc_server_started_total", "Calls that have begun.");
  auto& received =
      Counters(registry_, "grpc_server_msg_received_total", "Requests that were read.");
  auto& sent = Counters(registry_, "grpc_server_msg_sent_total", "Replies that were sent.");
  auto& seconds = Histograms(registry_, "grpc_server_handling_seconds",
                             "The time from a call's arrival to its reply.");
  for (const Method& method : methods) {
    const Labels labels = LabelsOf(method);
    calls_.emplace(&method, CallSeries{started.Add(labels), received.Add(labels), sent.Add(labels),
                                       Handled(method, absl::StatusCode::kOk),
                                       seconds.Add(labels, kSecondsBuckets)});
  }
}

prometheus::Counter& Metrics::Handled(const Method& method, absl::StatusCode code) {
  Labels labels = LabelsOf(method);
  labels["grpc_code"] = NamesOf(code).metric;
  return handled_.Add(labels);
}

void Metrics::CountHandled(const Method& method, const absl::Status& status, Seconds took) {
  const CallSeries& series = calls_.at(&method);
  series.seconds.Observe(took.count());
  if (status.ok()) return series.succeeded.Increment();
  Handled(method, status.code()).Increment();
  CountRefusal(status);
}

void Metrics::CountRefusal(const absl::Status& status) {
  if (const auto reason = RefusalOf(status)) CountRefusal(*reason);
}

void Metrics::CountSync(const std::filesystem::path& path, Seconds took) {
  (path.native().ends_with(".log") ? log_syncs_ : other_syncs_)->Observe(took.count());
}

void Metrics::CountJob(const v1::Job& ended) { jobs_.Add(LabelsOf(ended.state())).Increment(); }

void Metrics::SetReloadFailing(const std::string& files, bool failing) {
  reload_failing_.Add({{"files", files}}).Set(failing ? 1 : 0);
}

void Metrics::SetCertificateExpiry(std::chrono::sys_seconds time) {
  certificate_expiry_.Add({}).Set(static_cast<double>(time.time_since_epoch().count()));
}

std::string Metrics::Render(const Context& context) const {
  Readings readings;
  ReadServer(context, readings);
  ReadModels(context.catalog, readings);
  ReadProcess(readings);
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(registry_.Collect()) + serializer.Serialize(readings.families());
}

}  // namespace factord::service
