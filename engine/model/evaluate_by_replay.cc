// The evaluation of a model that ranks, as it would have served while the rows came in.

#include <algorithm>
#include <set>
#include <vector>

#include "engine/data/events.h"
#include "engine/data/history.h"
#include "engine/data/spec.h"
#include "engine/kinds/registry.h"
#include "engine/model/evaluation.h"
#include "engine/model/list_measures.h"
#include "kvstore/file/checkpoint.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

struct ReplayedRow {
  kvstore::Link link;
  double time = kUndated;
  std::string type;
};

// Says whether a row belongs to the visit that `first` begins.
bool SharesVisit(const ReplayedRow& first, const ReplayedRow& row) {
  return row.time == first.time && row.time != kUndated && row.link.source == first.link.source;
}

class Replay final : public Evaluation {
 public:
  Replay(std::shared_ptr<const Model> model, bool include_seen, kvstore::Path scratch,
         kvstore::MemoryBudget& memory)
      : model_(std::move(model)),
        include_seen_(include_seen),
        scratch_(std::move(scratch)),
        rows_memory_(memory),
        copy_memory_(memory) {}

  absl::Status Add(const Inputs& rows) override {
    ASSIGN_OR_RETURN(const std::vector<kvstore::Link> links, StrengthsIn(rows));
    for (size_t i = 0; i < links.size(); ++i) {
      ReplayedRow& row =
          rows_.emplace_back(ReplayedRow{links[i], rows.TimeOf(i), std::string(rows.TypeOf(i))});
      ids_.Keep(row.link.source);
      ids_.Keep(row.link.target);
    }
    return rows_memory_.RaiseTo(rows_.capacity() * sizeof(ReplayedRow) + ids_.bytes());
  }

  absl::StatusOr<v1::EvaluateResponse> Finish(
      const std::function<absl::Status()>& check_wanted) override {
    if (rows_.empty()) return InvalidArgument("there are no rows to evaluate on");
    RETURN_IF_ERROR(CopyModel());
    std::ranges::stable_sort(rows_, [](const ReplayedRow& a, const ReplayedRow& b) {
      if (a.time == kUndated || b.time == kUndated) return a.time > b.time;  // They happen now.
      if (a.time != b.time) return a.time < b.time;
      return a.link.source.Hash(0) < b.link.source.Hash(0);
    });
    for (auto first = rows_.begin(); first != rows_.end();) {
      RETURN_IF_ERROR(check_wanted());
      const auto end =
          std::find_if_not(first + 1, rows_.end(), std::bind_front(SharesVisit, std::cref(*first)));
      RETURN_IF_ERROR(Judge({first, end}));
      RETURN_IF_ERROR(Learn({first, end}));
      first = end;
    }
    result_.set_rows(rows_.size());
    result_.set_users(judged_users_.size());
    const kvstore::ReadView view(copy_);
    ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner_->OpenRetriever(view));
    measures_.FillIn(CountAvailable(*retriever, copy_.blobs()), result_);
    return result_;
  }

  InfluencesByMeasure Spreads() const override { return measures_.Spreads(); }

 private:
  absl::Status CopyModel() {
    ASSIGN_OR_RETURN(kvstore::Draft draft, model_->store().Copy(scratch_, {}, {}));
    const std::unique_ptr<kvstore::File> file = std::move(draft).Unlink();
    ASSIGN_OR_RETURN(const auto checkpoint, kvstore::CheckpointReader::Open(*file));
    ASSIGN_OR_RETURN(copy_, Within("a replay copies the model", checkpoint.Load(&copy_memory_)));
    ASSIGN_OR_RETURN(const v1::ModelSpec spec, ParseSettings(copy_.settings()));
    ASSIGN_OR_RETURN(learner_, Bind(spec));
    return learner_->ranks() ? absl::OkStatus()
                             : Aborted("the model has been replaced by one that does not rank");
  }

  absl::Status Judge(std::span<const ReplayedRow> visit) {
    const kvstore::ReadView view(copy_);
    ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner_->OpenRetriever(view));
    const kvstore::PairTable& seen = copy_.links(SeenLinksOf(learner_->spec()));
    const kvstore::Id user = visit.front().link.source;
    std::set<kvstore::Id> wanted;
    for (const auto& [link, time, type] : visit) {
      if (!Event{.type = type}.Reaches(GoalOf(learner_->spec()))) {
        result_.set_other_event_rows(result_.other_event_rows() + 1);
      } else if (link.value <= 0) {
        result_.set_no_interest_rows(result_.no_interest_rows() + 1);
      } else if (!include_seen_ && seen.Find(user, link.target)) {
        result_.set_seen_rows(result_.seen_rows() + 1);
      } else if (!Filter().Admits(copy_.blobs(), link.target)) {
        result_.set_unavailable_rows(result_.unavailable_rows() + 1);
      } else {
        wanted.insert(link.target);
        result_.set_judged_rows(result_.judged_rows() + 1);
        if (retriever->items().index().Find(link.target) == kvstore::kNoSlot)
          result_.set_fallback_rows(result_.fallback_rows() + 1);
      }
    }
    if (wanted.empty()) return absl::OkStatus();
    const auto ask = [&](const RecommendTarget& target, const ListOptions& options) {
      return Recommend(*learner_, view, target, options);
    };
    ASSIGN_OR_RETURN(ListsToMeasure lists, ListsToMeasure::For({.users = std::vector{user},
                                                                .include_seen = include_seen_},
                                                               retriever->knows_time(), ask));
    measures_.Add(lists, 0, user, wanted);
    judged_users_.insert(user);
    return absl::OkStatus();
  }

  absl::Status Learn(std::span<const ReplayedRow> visit) {
    const double now = UnixNow();
    std::vector<kvstore::Link> links;
    std::vector<double> times;
    std::vector<std::string> types;
    for (const auto& [link, time, type] : visit) {
      links.push_back(link);
      times.push_back(LiveTime(time, now));
      types.push_back(type);
    }
    Inputs events = InputsOf(links);
    events.SetEvents(std::move(times), std::move(types));
    ASSIGN_OR_RETURN(const Learned learned, learner_->Train(kvstore::ReadView(copy_), events));
    RETURN_IF_ERROR(copy_.Apply(learned.batch));
    return copy_memory_.RaiseTo(copy_.bytes());
  }

  const std::shared_ptr<const Model> model_;
  const bool include_seen_;
  const kvstore::Path scratch_;
  kvstore::MemoryCharge rows_memory_;
  kvstore::MemoryCharge copy_memory_;
  kvstore::IdKeeper ids_;
  std::vector<ReplayedRow> rows_;
  kvstore::Contents copy_;
  std::shared_ptr<const Learner> learner_;
  std::set<kvstore::Id> judged_users_;
  v1::EvaluateResponse result_;
  ListMeasures measures_;
};

}  // namespace

std::unique_ptr<Evaluation> EvaluateByReplay(std::shared_ptr<const Model> model, bool include_seen,
                                             kvstore::Path scratch, kvstore::MemoryBudget& memory) {
  return std::make_unique<Replay>(std::move(model), include_seen, std::move(scratch), memory);
}

}  // namespace factord::engine
