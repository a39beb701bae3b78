#include <cmath>
#include <set>
#include <utility>

#include "engine/data/events.h"
#include "engine/data/history.h"
#include "engine/data/labels.h"
#include "engine/data/spec.h"
#include "engine/model/evaluation.h"
#include "engine/model/list_measures.h"
#include "engine/model/recommend.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::Link;

// One user's rows: the items that a list is to have, and the number of rows of each sort.
struct UserRows {
  std::set<Id> relevant;
  size_t all = 0;
  size_t no_interest = 0;
  size_t seen = 0;
  size_t unavailable = 0;
  size_t unknown_item = 0;
};

class ListEvaluation final : public Evaluation {
 public:
  ListEvaluation(std::shared_ptr<const Model> model, std::string goal, bool include_seen,
                 kvstore::MemoryBudget& memory)
      : model_(std::move(model)),
        goal_(std::move(goal)),
        include_seen_(include_seen),
        memory_(memory) {}

  absl::Status Add(const Inputs& rows) override {
    ASSIGN_OR_RETURN(const std::vector<Link> all, StrengthsIn(rows));
    std::vector<Link> events;
    for (size_t i = 0; i < all.size(); ++i) {
      if (Event{.type = rows.TypeOf(i)}.Reaches(goal_)) events.push_back(all[i]);
    }
    result_.set_rows(result_.rows() + all.size());
    result_.set_other_event_rows(result_.other_event_rows() + all.size() - events.size());
    strengths_.Write(events, kvstore::PairTable::Repeats::kAdd);
    for (Link& event : events) event.value = 1;
    row_counts_.Write(events, kvstore::PairTable::Repeats::kAdd);
    return memory_.RaiseTo(strengths_.bytes() + row_counts_.bytes());
  }

  absl::StatusOr<v1::EvaluateResponse> Finish(
      const std::function<absl::Status()>& check_wanted) override {
    constexpr size_t kUsersAtOnce = 1024;
    const kvstore::IdIndex& index = strengths_.sources();
    for (kvstore::Slot next = 0; next < index.size();) {
      RETURN_IF_ERROR(check_wanted());
      std::vector<Id> users;
      while (users.size() < kUsersAtOnce && next < index.size())
        users.push_back(index.IdAt(next++));
      RETURN_IF_ERROR(Judge(users));
    }
    if (result_.rows() == 0) return InvalidArgument("there are no rows to evaluate on");
    if (result_.unknown_user_rows() == result_.rows())
      return FailedPrecondition("model {} knows none of the users", Quoted(model_->name()));
    measures_.FillIn(available_, result_);
    return result_;
  }

  InfluencesByMeasure Spreads() const override { return measures_.Spreads(); }

 private:
  absl::StatusOr<std::vector<UserRows>> ReadUserRows(const kvstore::ReadView& view,
                                                     std::span<const Id> users) {
    ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
    ASSIGN_OR_RETURN(const auto learner, model_->LearnerAt(view));
    ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner->OpenRetriever(view));
    if (retriever == nullptr)
      return Aborted("the model has been replaced by one that does not rank");
    ASSIGN_OR_RETURN(const auto* history, view.LinksOf(SeenLinksOf(learner->spec()), users));
    has_trends_ = retriever->knows_time();
    if (available_ == 0) available_ = CountAvailable(*retriever, *details);
    std::vector<UserRows> all;
    for (const Id user : users) {
      UserRows& own = all.emplace_back();
      for (const Link& pair : strengths_.From(user)) {
        const auto rows = static_cast<size_t>(row_counts_.Find(user, pair.target).value_or(0));
        own.all += rows;
        if (pair.value <= 0) {
          own.no_interest += rows;
        } else if (!include_seen_ && history->Find(user, pair.target)) {
          own.seen += rows;
        } else if (!Filter().Admits(*details, pair.target)) {
          own.unavailable += rows;
        } else {
          own.relevant.insert(pair.target);
          if (retriever->items().index().Find(pair.target) == kvstore::kNoSlot)
            own.unknown_item += rows;
        }
      }
    }
    return all;
  }

  absl::Status Judge(const std::vector<Id>& users) {
    std::vector<UserRows> rows;
    RETURN_IF_ERROR(model_->store().ReadRows({}, [&](const kvstore::ReadView& view) {
      ASSIGN_OR_RETURN(rows, ReadUserRows(view, users));
      return absl::OkStatus();
    }));
    const auto ask = [this](const RecommendTarget& target, const ListOptions& options) {
      return Recommend(*model_, target, options);
    };
    ASSIGN_OR_RETURN(
        ListsToMeasure lists,
        ListsToMeasure::For({.users = users, .include_seen = include_seen_}, has_trends_, ask));
    for (int i = 0; i < std::ssize(users); ++i) Count(users[i], rows[i], lists, i);
    return absl::OkStatus();
  }

  void Count(Id user, const UserRows& rows, ListsToMeasure& lists, int place) {
    if (lists.learned.results()[place].source() != v1::SOURCE_LEARNED) {
      result_.set_unknown_users(result_.unknown_users() + 1);
      result_.set_unknown_user_rows(result_.unknown_user_rows() + rows.all);
      return;
    }
    result_.set_no_interest_rows(result_.no_interest_rows() + rows.no_interest);
    result_.set_seen_rows(result_.seen_rows() + rows.seen);
    result_.set_unavailable_rows(result_.unavailable_rows() + rows.unavailable);
    if (rows.relevant.empty()) {
      result_.set_users_without_rows(result_.users_without_rows() + 1);
      return;
    }
    result_.set_users(result_.users() + 1);
    result_.set_judged_rows(result_.judged_rows() + rows.all - rows.no_interest - rows.seen -
                            rows.unavailable);
    result_.set_fallback_rows(result_.fallback_rows() + rows.unknown_item);
    measures_.Add(lists, place, user, rows.relevant);
  }

  const std::shared_ptr<const Model> model_;
  const std::string goal_;
  const bool include_seen_;
  kvstore::MemoryCharge memory_;
  kvstore::PairTable strengths_;
  kvstore::PairTable row_counts_;  // Of the same pairs.
  v1::EvaluateResponse result_;
  ListMeasures measures_;
  bool has_trends_ = false;
  size_t available_ = 0;
};

}  // namespace

std::unique_ptr<Evaluation> EvaluateLists(std::shared_ptr<const Model> model, std::string goal,
                                          bool include_seen, kvstore::MemoryBudget& memory) {
  return std::make_unique<ListEvaluation>(std::move(model), std::move(goal), include_seen, memory);
}

}  // namespace factord::engine
