#include "engine/kinds/dot_product/event_judge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/eval/quality.h"
#include "engine/gradient/negatives.h"
#include "engine/kinds/dot_product/mean.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;

// A hit takes a hundred scores, which is costly beside a plain step on a batch.
size_t UsuallyJudged(const Learner& learner, bool blends) {
  if (!learner.weighs_events_alike()) return learner.ranks() ? 4 : 32;
  return blends ? 32 : 256;
}

}  // namespace

absl::StatusOr<EventJudge> EventJudge::Open(const DotProduct& product,
                                            const kvstore::ReadView& view, EventBatch& batch,
                                            FurtherSignals* signals) {
  const Learner& learner = product.learner();
  const Inputs& events = batch.events();
  const std::span<const float> labels = batch.labels;
  Statistics& statistics = batch.statistics;
  ASSIGN_OR_RETURN(DotModel model, DotModel::Read(product, view));
  EventJudge judge(std::move(model), view, statistics);
  judge.users_ = events.ids(kUsers);
  judge.items_ = events.ids(kItems);
  judge.labels_ = labels;
  judge.signals_ = signals;
  judge.judged_.resize(labels.size());
  const size_t usual = UsuallyJudged(learner, signals != nullptr);
  for (const size_t event : EventsToJudge(labels.size(), usual, statistics))
    judge.judged_[event] = true;
  if (learner.spec().task() == v1::TASK_RATE) {
    judge.seen_ = statistics.labels();
    if (product.is_neural()) return judge;
    ASSIGN_OR_RETURN(judge.counts_mean_, CountsMean(learner.spec(), view));
    return judge;
  }

  std::vector<Id> users;
  for (size_t event = 0; event < labels.size(); ++event) {
    if (judge.Judges(event)) users.push_back(judge.users_[event]);
  }
  judge.keeps_history_ = learner.spec().keep_history();
  ASSIGN_OR_RETURN(judge.history_, view.LinksOf(kvstore::LinkSet::kHistory, users));
  ASSIGN_OR_RETURN(judge.popularity_, view.BorrowPopularity());
  for (const Id user : users) judge.new_pairs_[user];
  return judge;
}

absl::StatusOr<std::vector<float>> EventJudge::ReadRow(const SideNames& side, Id id) const {
  std::vector<float> row(model_.width() + 1);
  const std::span<float> all = row;
  RETURN_IF_ERROR(view_->ReadWeights(side.weights, {&id, 1}, all.first(model_.width())).status());
  if (!model_.is_neural())
    RETURN_IF_ERROR(view_->ReadWeights(side.biases, {&id, 1}, all.last(1)).status());
  return row;
}

absl::StatusOr<Query> EventJudge::QueryOf(Id user, const PendingRows& pending) const {
  if (const auto row = pending.users.find(user); row != pending.users.end())
    return model_.QueryOfRow(row->second);
  ASSIGN_OR_RETURN(std::vector<Query> queries, model_.QueriesOf({&user, 1}));
  if (queries[0].known || history_ == nullptr || new_pairs_.at(user).empty())
    return std::move(queries[0]);
  ASSIGN_OR_RETURN(const auto row, ReadRow(kUserSide, user));
  return model_.QueryOfRow(row);
}

float EventJudge::ScoreOf(const Query& query, Id item, const PendingRows& pending) {
  if (const auto row = pending.items.find(item); row != pending.items.end())
    return model_.ScoreOfRow(query, row->second, scratch_);
  if (const auto row = new_items_.find(item); row != new_items_.end())
    return model_.ScoreOfRow(query, row->second, scratch_);
  return model_.ScoreAt(query, model_.items().index().Find(item), scratch_);
}

void EventJudge::JudgeRating(const Query& query, size_t event, const PendingRows& pending) {
  const double drift = event == 0 ? 0 : added_ / static_cast<double>(seen_.count() + event);
  const double score = ScoreOf(query, items_[event], pending) + (counts_mean_ ? drift : 0);
  const double error = labels_[event] - score;
  const double naive = labels_[event] - seen_.mean() - drift;
  if (std::isfinite(error)) RecordQuality(1, {error * error, naive * naive}, *statistics_);
}

// As in Recommend, what the user has seen is no rival, and without further signals an unknown user
// gets the popular items.
void EventJudge::JudgeHit(const Query& query, size_t event, const PendingRows& pending) {
  const kvstore::IdIndex& items = model_.items().index();
  const Id user = users_[event];
  const Id item = items_[event];
  if (items.Find(item) == kvstore::kNoSlot && !new_items_.contains(item))
    return RecordQuality(1, {}, *statistics_);

  const auto metrics_of = [&](Id id) {
    if (signals_ != nullptr) return signals_->ScoresOf(id, ScoreOf(query, id, pending));
    const auto added = new_counts_.find(id);
    const size_t count =
        popularity_->CountTo(id) + (added == new_counts_.end() ? 0 : added->second);
    return MetricPair{ScoreOf(query, id, pending), static_cast<double>(count)};
  };
  const std::set<Id>& just_seen = new_pairs_.at(user);
  HitTrial trial(metrics_of(item));
  ItemSampler draw(items, statistics_->quality().events());
  for (int i = 0; i < HitTrial::kRivals; ++i) {
    const Id rival = draw.Next(arrivals_).value_or(item);
    if (rival == item || history_->Find(user, rival)) continue;
    if (keeps_history_ && just_seen.contains(rival)) continue;
    trial.Meet(metrics_of(rival));
  }
  if (signals_ == nullptr && !query.known && popularity_->size() > 0) trial.FallBack();
  RecordQuality(1, trial.hits(), *statistics_);
}

// Records a pair. The history of a user who is never evaluated is not loaded, so all of their pairs
// count as new.
absl::Status EventJudge::NotePair(Id user, Id item) {
  const auto own = new_pairs_.find(user);
  const bool is_new =
      own == new_pairs_.end() || (own->second.insert(item).second && !history_->Find(user, item));
  if (is_new && keeps_history_) ++new_counts_[item];
  if (model_.items().index().Find(item) == kvstore::kNoSlot && !new_items_.contains(item)) {
    arrivals_.push_back(item);
    ASSIGN_OR_RETURN(new_items_[item], ReadRow(kItemSide, item));
  }
  return absl::OkStatus();
}

absl::Status EventJudge::Observe(size_t event, const PendingRows& pending) {
  const bool ranks = history_ != nullptr;
  if (Judges(event)) {
    ASSIGN_OR_RETURN(const Query query, QueryOf(users_[event], pending));
    if (signals_ != nullptr) RETURN_IF_ERROR(signals_->Attend(users_[event]));
    ranks ? JudgeHit(query, event, pending) : JudgeRating(query, event, pending);
  }
  if (signals_ != nullptr) RETURN_IF_ERROR(signals_->Learn(event));
  if (ranks) return NotePair(users_[event], items_[event]);
  added_ += labels_[event] - seen_.mean();
  return absl::OkStatus();
}

absl::Status EventJudge::ObserveUpTo(size_t end) {
  for (; observed_ < end; ++observed_) RETURN_IF_ERROR(Observe(observed_, stepped_));
  return absl::OkStatus();
}

absl::Status EventJudge::NoteRows(const kvstore::RowUpdate& rows) {
  const size_t width = model_.width();
  const size_t stride = rows.records.size() / rows.ids.size();
  for (const auto& [side, pending] :
       {std::pair(kUserSide, &stepped_.users), std::pair(kItemSide, &stepped_.items)}) {
    const bool weights = rows.table == side.weights;
    if (!weights && rows.table != side.biases) continue;
    for (size_t i = 0; i < rows.ids.size(); ++i) {
      std::vector<float>& row = (*pending)[rows.ids[i]];
      if (row.empty()) {
        ASSIGN_OR_RETURN(row, ReadRow(side, rows.ids[i]));
      }
      std::copy_n(&rows.records[i * stride], weights ? width : 1, &row[weights ? 0 : width]);
    }
    return absl::OkStatus();
  }
  model_.UpdateLayer(rows);
  return absl::OkStatus();
}

}  // namespace factord::engine
