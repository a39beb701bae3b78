// Access to the statistics that a store keeps beside a model's rows.

#ifndef FACTORD_ENGINE_DATA_STATISTICS_H_
#define FACTORD_ENGINE_DATA_STATISTICS_H_

#include <absl/status/statusor.h>

#include "factord/storage/v1/statistics.pb.h"
#include "kvstore/table/read_view.h"
#include "status/errors.h"

namespace factord::engine {

using storage::v1::Statistics;

inline absl::StatusOr<Statistics> ReadStatistics(const kvstore::ReadView& view) {
  Statistics statistics;
  if (statistics.ParseFromString(view.statistics())) return statistics;
  return DataLoss("the model's statistics are malformed");
}

// Makes `batch` record that the model has rows that were not learned from its history.
inline absl::Status MarkForeignRows(const kvstore::ReadView& view, kvstore::WriteBatch& batch) {
  ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(view));
  if (statistics.foreign_rows()) return absl::OkStatus();
  statistics.set_foreign_rows(true);
  batch.statistics = statistics.SerializeAsString();
  return absl::OkStatus();
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_STATISTICS_H_
