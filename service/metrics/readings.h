// Metrics that are measured when Prometheus asks.

#ifndef FACTORD_SERVICE_METRICS_READINGS_H_
#define FACTORD_SERVICE_METRICS_READINGS_H_

#include <prometheus/metric_family.h>

#include <map>
#include <string>
#include <vector>

#include "service/rpc/call.h"

namespace factord::service {

using Labels = std::map<std::string, std::string>;

// The values of one scrape. A family is listed even while it has no series.
class Readings {
 public:
  class Family {
   public:
    template <typename Number>
    void Add(const Labels& labels, Number value) const {
      readings_.Add(index_, labels, static_cast<double>(value));
    }

   private:
    friend class Readings;
    Family(Readings& readings, size_t index) : readings_(readings), index_(index) {}

    Readings& readings_;
    size_t index_;
  };

  Family Gauge(const char* name, const char* help);
  Family Counter(const char* name, const char* help);

  const std::vector<prometheus::MetricFamily>& families() const { return families_; }

 private:
  void Add(size_t family, const Labels& labels, double value);

  std::vector<prometheus::MetricFamily> families_;
};

// Makes a label from an enum value's name, without its first `skipped` words. For example,
// ("MODEL_STATE_READ_ONLY", 2) gives "read_only".
std::string LastWords(const std::string& name, int skipped);

void ReadServer(const Context& context, Readings& readings);
void ReadModels(const engine::Catalog& catalog, Readings& readings);
void ReadProcess(Readings& readings);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_METRICS_READINGS_H_
