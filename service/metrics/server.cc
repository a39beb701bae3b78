#include <algorithm>
#include <filesystem>

#include "engine/device/traffic.h"
#include "kvstore/cluster/node.h"
#include "service/metrics/readings.h"

namespace factord::service {
namespace {

// Reads the metrics of the devices that have been used.
void ReadDevices(Readings& out) {
  const auto copied =
      out.Counter("factord_device_copied_bytes_total",
                  "The bytes copied from the host to a device (in), or back (out).");
  const auto busy = out.Counter("factord_device_busy_seconds_total",
                                "The time from giving a device work to having its results.");
  for (const bool gpu : {false, true}) {
    for (engine::DeviceId id{gpu}; id.index < engine::kMaxDevices; ++id.index) {
      const engine::Traffic& traffic = engine::TrafficOf(id);
      if (traffic.in == 0) continue;
      copied.Add({{"device", id.ToString()}, {"direction", "in"}}, traffic.in.load());
      copied.Add({{"device", id.ToString()}, {"direction", "out"}}, traffic.out.load());
      busy.Add({{"device", id.ToString()}}, 1e-9 * static_cast<double>(traffic.nanoseconds));
    }
  }
}

void ReadRoom(const engine::Catalog& catalog, Readings& out) {
  out.Gauge("factord_memory_bytes", "The memory that counts towards --max-memory.")
      .Add({}, catalog.memory().used());
  out.Gauge("factord_memory_limit_bytes", "The value of --max-memory.")
      .Add({}, catalog.memory().limit());
  std::error_code error;
  const std::filesystem::space_info disk =
      std::filesystem::space(catalog.directory().root(), error);
  if (error) return;
  out.Gauge("factord_disk_free_bytes", "The room left for the data directory.")
      .Add({}, disk.available);
  out.Gauge("factord_disk_size_bytes", "The size of its file system.").Add({}, disk.capacity);
}

void ReadCluster(const engine::Catalog& catalog, const kvstore::cluster::Node* node,
                 Readings& out) {
  const auto lag = out.Gauge("factord_store_lag_seconds",
                             "For how long the node has not been known to have every write.");
  const auto writes = out.Gauge("factord_model_writer", "1 on the node that writes the model.");
  const auto bytes = out.Gauge("factord_cache_bytes",
                               "The cache of Valkey's rows, which takes the rest of --max-memory.");
  const auto reads = out.Counter("factord_cache_reads_total", "Rows that were looked for in it.");
  if (node == nullptr) return;
  lag.Add({}, std::chrono::duration<double>(node->lag()).count());
  for (const auto& model : catalog.List()) {
    writes.Add({{"model", model->name()}},
               node->WriterOf(model->name()) == node->settings().address);
  }
  const kvstore::cluster::CellCache::Use use = node->cache_use();
  bytes.Add({}, use.bytes);
  reads.Add({{"result", "hit"}}, use.hits);
  reads.Add({{"result", "miss"}}, use.misses);
}

}  // namespace

void ReadServer(const Context& context, Readings& readings) {
  readings.Gauge("factord_build_info", "Always 1.").Add({{"version", FACTORD_VERSION}}, 1);
  readings.Gauge("factord_ready", "0 while it loads its models, lags behind Valkey or stops.")
      .Add({}, context.is_ready());
  const std::vector<v1::Job> jobs = context.jobs.List();
  const auto unfinished = readings.Gauge("factord_jobs", "Fits that have not ended.");
  unfinished.Add({{"state", "queued"}},
                 std::ranges::count(jobs, v1::JOB_STATE_QUEUED, &v1::Job::state));
  unfinished.Add({{"state", "running"}},
                 std::ranges::count(jobs, v1::JOB_STATE_RUNNING, &v1::Job::state));
  ReadRoom(context.catalog, readings);
  ReadCluster(context.catalog, context.cluster.node, readings);
  ReadDevices(readings);
}

}  // namespace factord::service
