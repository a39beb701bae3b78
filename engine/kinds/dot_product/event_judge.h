// The live quality of an mf or a neural_mf.

#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_EVENT_JUDGE_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_EVENT_JUDGE_H_

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <span>
#include <vector>

#include "engine/eval/quality.h"
#include "engine/kinds/dot_product/dot_model.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/learner/event_batch.h"
#include "kvstore/base/id_map.h"

namespace factord::engine {

// The rows that the earlier events of a batch have changed. Each is its weights and then its bias.
struct PendingRows {
  std::map<kvstore::Id, std::vector<float>> users;
  std::map<kvstore::Id, std::vector<float>> items;
};

// What a model adds to its dot products, as a batch's events go by.
class FurtherSignals {
 public:
  virtual ~FurtherSignals() = default;

  // Prepares to score items for the user of the next event.
  virtual absl::Status Attend(kvstore::Id user) = 0;

  // Returns the model's score and the baseline's, given the dot product's.
  virtual MetricPair ScoresOf(kvstore::Id item, float product) const = 0;

  // Learns the event at that place among the batch's events().
  virtual absl::Status Learn(size_t event) = 0;
};

// Adds to the statistics how an mf or a neural_mf scores a batch's events. Each is judged after
// those before it, as if they had come one by one. It borrows all that it is given.
class EventJudge {
 public:
  // The statistics must not count the events yet.
  static absl::StatusOr<EventJudge> Open(const DotProduct& product, const kvstore::ReadView& view,
                                         EventBatch& batch, FurtherSignals* signals = nullptr);

  // Says whether the event is evaluated. Of a large batch, only an even sample is.
  bool Judges(size_t event) const { return judged_[event]; }

  // Evaluates an event. Call it for each event in turn, before that is learned.
  absl::Status Observe(size_t event, const PendingRows& pending);

  // The gradient solver calls these. ObserveUpTo evaluates the remaining events before `end`, and
  // NoteRows takes the rows that a step has changed.
  absl::Status ObserveUpTo(size_t end);
  absl::Status NoteRows(const kvstore::RowUpdate& rows);

 private:
  EventJudge(DotModel model, const kvstore::ReadView& view, Statistics& statistics)
      : model_(std::move(model)), view_(&view), statistics_(&statistics) {}

  // Reads a row. An absent id gets its initial row.
  absl::StatusOr<std::vector<float>> ReadRow(const SideNames& side, kvstore::Id id) const;
  absl::StatusOr<Query> QueryOf(kvstore::Id user, const PendingRows& pending) const;
  float ScoreOf(const Query& query, kvstore::Id item, const PendingRows& pending);
  void JudgeRating(const Query& query, size_t event, const PendingRows& pending);
  void JudgeHit(const Query& query, size_t event, const PendingRows& pending);
  absl::Status NotePair(kvstore::Id user, kvstore::Id item);

  DotModel model_;
  const kvstore::ReadView* view_;
  Statistics* statistics_;
  std::span<const kvstore::Id> users_;
  std::span<const kvstore::Id> items_;
  std::span<const float> labels_;
  std::vector<bool> judged_;
  std::vector<float> scratch_;
  size_t observed_ = 0;
  PendingRows stepped_;

  // To rate: the labels before the batch, and the sum of the later ones' distances from their mean.
  v1::LabelSummary seen_;
  bool counts_mean_ = false;
  double added_ = 0;

  // To rank: the model's pairs, and what the batch has added.
  const kvstore::PairTable* history_ = nullptr;
  const kvstore::PairTable* popularity_ = nullptr;
  FurtherSignals* signals_ = nullptr;
  bool keeps_history_ = false;
  kvstore::IdMap<std::set<kvstore::Id>> new_pairs_;  // For each judged user.
  kvstore::IdMap<size_t> new_counts_;
  kvstore::IdMap<std::vector<float>> new_items_;  // With their initial rows.
  std::vector<kvstore::Id> arrivals_;             // The same items, in order.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_EVENT_JUDGE_H_
