// The merging of gradients: within a request, across replicas and across workers.

#ifndef FACTORD_KVSTORE_UPDATE_MERGE_H_
#define FACTORD_KVSTORE_UPDATE_MERGE_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "kvstore/table/read_view.h"
#include "kvstore/table/rows.h"

namespace factord::kvstore {

// Gradients by table name, with distinct ids. They borrow the text of their ids.
using Gradients = std::map<std::string, Rows>;

// A reply lists no more than these.
inline constexpr size_t kMaxRejections = 1024;
using Rejections = std::vector<v1::Rejection>;

// A replica or a worker.
struct Sender {
  uint32_t number = 0;
  Gradients gradients;
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
};

enum class Senders { kReplicas, kWorkers };

// Checks one sender's entries, and sums them table by table.
absl::StatusOr<Gradients> SumEntries(const ReadView& view, std::vector<Entry> entries);

// Checks the entries of one request, and puts them through their tables' mergers.
absl::StatusOr<Gradients> MergeEntries(const ReadView& view, std::vector<Entry> entries,
                                       Rejections& rejections);

// Merges the gradients of several senders. Every sender counts for every table, even one that it
// has nothing for. The result does not depend on their order.
absl::StatusOr<Gradients> MergeSenders(const ReadView& view, Senders kind,
                                       std::vector<Sender> senders, Rejections& rejections);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_MERGE_H_
