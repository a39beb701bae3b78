// FitTask: a Fit's request and its rows.

#ifndef FACTORD_ENGINE_FIT_TASK_H_
#define FACTORD_ENGINE_FIT_TASK_H_

#include <absl/status/status.h>

#include <memory>
#include <optional>
#include <string>

#include "engine/catalog/catalog.h"
#include "engine/data/named_rows.h"
#include "engine/data/timeline.h"
#include "engine/fit/backlog.h"
#include "engine/fit/table_upload.h"
#include "engine/model/items.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/pair_table.h"

namespace factord::engine {

inline constexpr size_t kMaxFitRows = 200'000'000;

// What a Fit is asked to do.
struct FitTask {
  std::string model;
  v1::ModelSpec patch;
  bool replace = false;                 // Drops the model's history.
  bool force = false;                   // Publishes the result even if it is worse than the model.
  kvstore::MemoryCharge memory;         // For the rows, and later for all that the fit builds.
  kvstore::PairTable rows;              // For a graph that takes just users and items.
  std::unique_ptr<TableUpload> upload;  // For a kind that builds on columns.
  NamedRows named_rows;                 // For any other.
  EventRows events;                     // Those of `rows`, if they are to rank.
  kvstore::RequestKey key;
  v1::Task task = v1::TASK_RATE;  // What the rows were totalled for.
  bool has_labels = true;         // No value in `rows` is a sum of strengths, or a default.
  size_t zero_rows = 0;           // Left out, since a strength of 0 is no interest.
  Occasion occasion = Occasion::kRequested;
  std::optional<kvstore::BlobTable> copied_details;  // They replace the model's.
  Items details;                                     // Changes to those.
  size_t details_bytes = 0;
  std::shared_ptr<Backlog> backlog;
  std::shared_ptr<const Learner> planned;  // Encodes raw columns for `rows` and `named_rows`.

  bool is_automatic() const { return occasion != Occasion::kRequested; }

  // Checks the name, the spec and the rows so far, without waiting for the fit. If there are no
  // rows yet, it also sets `task`, and `upload` or `planned`.
  absl::Status CheckSettings(const Catalog& catalog);

  // Adds the rows of one chunk of a stream, including their labels.
  absl::Status Add(const Inputs& chunk);

  absl::Status AddDetails(const Items& items);
  absl::Status CopyDetailsOf(const Model& other);

  // Returns the details that the fitted model will have, given those that the model has.
  absl::StatusOr<kvstore::BlobTable> TakeDetails(const kvstore::BlobTable& old);

  // Ends the rows: it settles a table, calls CheckSettings, and checks that there is something to
  // learn from.
  absl::Status Check(const Catalog& catalog);

  // Checks that the rows have the inputs that the model takes.
  absl::Status CheckRows(const Learner& learner) const;

  // Starts recording the model's writes in `backlog`, if the model exists.
  void WatchModel(const Catalog& catalog);

  size_t size() const {
    return rows.size() + named_rows.size() + (upload ? upload->table().size() : 0);
  }
  size_t bytes() const {
    return rows.bytes() + named_rows.bytes() + events.bytes() + details_bytes +
           (upload ? upload->table().bytes() : 0);
  }
  bool HasTwoClasses() const { return tabular::AreTwoClasses(named_rows.labels()); }
};

absl::Status NothingToFit();
absl::Status NoPositivePairs();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_TASK_H_
