#ifndef FACTORD_ENGINE_FIT_TASK_H_
#define FACTORD_ENGINE_FIT_TASK_H_

#include <absl/status/status.h>

#include <memory>
#include <string>

#include "engine/catalog/catalog.h"
#include "engine/data/named_rows.h"
#include "engine/fit/backlog.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/pair_table.h"

namespace factord::engine {

inline constexpr size_t kMaxFitRows = 200'000'000;

// What a Fit is asked to do.
struct FitTask {
  std::string model;
  v1::ModelSpec patch;
  bool replace = false;          // Drops the model's history.
  bool force = false;            // Publishes the result even if it is worse than the model.
  kvstore::MemoryCharge memory;  // For the rows, and later for all that the fit builds.
  kvstore::PairTable rows;       // For a graph that takes just users and items.
  NamedRows named_rows;          // For any other.
  kvstore::RequestKey key;
  v1::Task task = v1::TASK_RATE;  // What the rows were totalled for.
  bool has_labels = true;         // No value in `rows` is a sum of strengths, or a default.
  size_t zero_rows = 0;           // Left out, since a strength of 0 is no interest.
  bool automatic = false;
  size_t threads = 1;
  std::shared_ptr<Backlog> backlog;

  // Finds, without the wait, what is wrong with its name, its spec and the rows so far. Before any
  // rows, it also finds the task.
  absl::Status CheckSettings(const Catalog& catalog);

  // From one chunk of a stream, which has labels too.
  absl::Status Add(const Inputs& chunk);

  // CheckSettings, and whether there is anything to learn from.
  absl::Status Check(const Catalog& catalog);

  // Whether the rows are of the sort that the model takes.
  absl::Status CheckRows(const Learner& learner) const;

  // From now on it hears of writes to its model, if that exists.
  void WatchModel(const Catalog& catalog);

  size_t size() const { return rows.size() + named_rows.size(); }
  size_t bytes() const { return rows.bytes() + named_rows.bytes(); }
};

absl::Status NothingToFit();
absl::Status NoInterest();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_TASK_H_
