#include <cmath>
#include <set>
#include <utility>

#include "engine/data/history.h"
#include "engine/data/labels.h"
#include "engine/model/evaluation.h"
#include "engine/model/recommend.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::Link;

constexpr int kNdcgPlaces = 10;
constexpr int kRecallPlaces = 20;

// The measures of some users' lists, summed.
struct ListSums {
  void Add(const v1::Ranking& list, const std::set<Id>& relevant) {
    double gain = 0;
    double ideal = 0;
    for (int place = 0; place < kRecallPlaces; ++place) {
      const double discount = place < kNdcgPlaces ? 1 / std::log2(place + 2) : 0;
      if (place < std::ssize(relevant)) ideal += discount;
      if (place >= list.items_size() || !relevant.contains(Id(list.items(place)))) continue;
      gain += discount;
      recall += 1 / static_cast<double>(relevant.size());
    }
    ndcg += gain / ideal;
  }

  double ndcg = 0;
  double recall = 0;
};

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
  ListEvaluation(std::shared_ptr<const Model> model, kvstore::MemoryBudget& memory)
      : model_(std::move(model)), memory_(memory) {}

  absl::Status Add(const Inputs& rows) override {
    if (LacksStrengths(v1::TASK_RANK, rows)) return Add(WithUnitStrengths(rows));
    RETURN_IF_ERROR(CheckLabels(rows.values(kLabels)));
    std::vector<Link> events = EventsOf(rows);
    if (events.empty())
      return InvalidArgument("a model that ranks takes as many users as items, and any labels");
    result_.set_rows(result_.rows() + events.size());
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
    if (result_.users() == 0) return result_;
    const auto users = static_cast<double>(result_.users());
    result_.set_ndcg(learned_.ndcg / users);
    result_.set_recall(learned_.recall / users);
    result_.set_baseline_ndcg(popular_.ndcg / users);
    result_.set_baseline_recall(popular_.recall / users);
    return result_;
  }

 private:
  absl::StatusOr<std::vector<UserRows>> ReadUserRows(const kvstore::ReadView& view,
                                                     std::span<const Id> users) const {
    ASSIGN_OR_RETURN(const auto* history, view.LinksOf(kvstore::LinkSet::kLinks, users));
    ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
    ASSIGN_OR_RETURN(const auto learner, model_->LearnerAt(view));
    ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner->OpenRetriever(view));
    if (retriever == nullptr)
      return Aborted("the model has been replaced by one that does not rank");
    std::vector<UserRows> all;
    for (const Id user : users) {
      UserRows& own = all.emplace_back();
      for (const Link& pair : strengths_.From(user)) {
        const auto rows = static_cast<size_t>(row_counts_.Find(user, pair.target).value_or(0));
        own.all += rows;
        if (pair.value <= 0) {
          own.no_interest += rows;
        } else if (history->Find(user, pair.target)) {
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
    const ListOptions options{.k = kRecallPlaces};
    ASSIGN_OR_RETURN(Lists learned, Recommend(*model_, {.users = users}, options));
    ASSIGN_OR_RETURN(Lists popular, Recommend(*model_, {.users = users, .popular = true}, options));
    std::vector<UserRows> rows;
    RETURN_IF_ERROR(model_->store().ReadRows({}, [&](const kvstore::ReadView& view) {
      ASSIGN_OR_RETURN(rows, ReadUserRows(view, users));
      return absl::OkStatus();
    }));
    for (int i = 0; i < std::ssize(users); ++i)
      Count(rows[i], learned.results()[i], popular.results()[i]);
    return absl::OkStatus();
  }

  void Count(const UserRows& rows, const v1::Ranking& learned, const v1::Ranking& popular) {
    if (learned.source() != v1::SOURCE_LEARNED) {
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
    learned_.Add(learned, rows.relevant);
    popular_.Add(popular, rows.relevant);
  }

  const std::shared_ptr<const Model> model_;
  kvstore::MemoryCharge memory_;
  kvstore::PairTable strengths_;
  kvstore::PairTable row_counts_;  // Of the same pairs.
  v1::EvaluateResponse result_;
  ListSums learned_;
  ListSums popular_;
};

}  // namespace

std::unique_ptr<Evaluation> EvaluateLists(std::shared_ptr<const Model> model,
                                          kvstore::MemoryBudget& memory) {
  return std::make_unique<ListEvaluation>(std::move(model), memory);
}

}  // namespace factord::engine
