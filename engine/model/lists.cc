#include "engine/model/lists.h"

#include <algorithm>

#include "engine/data/item_details.h"
#include "engine/model/explanation.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

constexpr size_t kMaxLists = 4096;
constexpr size_t kMaxEntries = size_t{1} << 20;
constexpr size_t kMaxCandidates = size_t{1} << 20;
constexpr size_t kMaxScoredCandidates = size_t{1} << 24;
constexpr size_t kMaxExplained = 1000;
constexpr size_t kMaxListBytes = 60 << 20;

absl::Status CheckSize(size_t count, const ListOptions& options) {
  if (count > kMaxLists)
    return ResourceExhausted("{} lists are asked for, and the limit is {}; split the batch", count,
                             kMaxLists);
  if (count * options.k > kMaxEntries) {
    return ResourceExhausted(
        "{} lists of {} items are asked for, and the limit is {} items in all; split the batch",
        count, options.k, kMaxEntries);
  }
  if (options.explain && options.k > kMaxExplained)
    return ResourceExhausted("k is {}, and with explain the limit is {}", options.k, kMaxExplained);
  const size_t candidates = options.candidates ? options.candidates->size() : 0;
  if (candidates <= kMaxCandidates && count * candidates <= kMaxScoredCandidates)
    return absl::OkStatus();
  return ResourceExhausted(
      "there are {} candidates for each of {} lists, and the limits are {} a list and {} in all; "
      "send fewer",
      candidates, count, kMaxCandidates, kMaxScoredCandidates);
}

// Builds a part of the cache that a scan needs, and says whether that is complete.
absl::StatusOr<bool> WarmUp(const Learner& learner, const kvstore::ReadView& view,
                            Similarity similarity) {
  constexpr size_t kChunksAtOnce = 8;
  if (!learner.row_form().searches_items()) return true;
  ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner.OpenRetriever(view));
  ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
  return learner.item_caches()
      .Of(similarity)
      .Refresh(similarity == Similarity::kScore ? *retriever : retriever->ForSimilarity(), *details,
               kChunksAtOnce);
}

}  // namespace

absl::StatusOr<Lists> Lists::Collect(const Model& model, size_t count, const ListOptions& options,
                                     Similarity similarity, const FindSome& find_some) {
  RETURN_IF_ERROR(CheckSize(count, options));
  Lists lists(options);
  // Writes could undo each part, so in the end a scan builds the rest by itself.
  int warm_ups = options.candidates ? 0 : 1024;
  bool done = false;
  const auto find_more = [&](const kvstore::ReadView& view) {
    ASSIGN_OR_RETURN(const auto learner, model.LearnerAt(view));
    RETURN_IF_ERROR(learner->FindGraph().status());
    if (warm_ups > 0) {
      ASSIGN_OR_RETURN(const bool warm, WarmUp(*learner, view, similarity));
      if (!warm && --warm_ups > 0) return absl::OkStatus();
    }
    if (lists.results_.empty()) lists.version_ = view.version();
    RETURN_IF_ERROR(find_some(*learner, view, lists.results_.size(), lists));
    done = static_cast<size_t>(lists.results_.size()) == count;
    return absl::OkStatus();
  };
  while (!done) RETURN_IF_ERROR(model.store().ReadRows(options.read, find_more));
  return lists;
}

size_t Lists::ListsPerCall(const Learner& learner, const Retriever& model,
                           const ListOptions& options) {
  // Some milliseconds of work. An item that is scored in full costs about as much as 64 that are
  // scanned, and one whose terms are matched as 16.
  constexpr size_t kProducts = size_t{1} << 30;
  constexpr size_t kGroup = 8;  // As many share one pass over the cache.
  const size_t items = model.items().index().size();
  const size_t scanned = options.candidates ? 0 : items * (model.matches_terms() ? 16 : 1);
  // Limits that leave a list short make it look at every item.
  const size_t scored = options.candidates       ? options.candidates->size()
                        : options.limits.empty() ? std::min(items, 1024 + 16 * options.k)
                                                 : items;
  const size_t explained = options.explain ? options.k * kMaxItemsInReasons : 0;
  const size_t lists = kProducts / ((scanned + 64 * (scored + explained) + 1) *
                                    std::max(learner.spec().factors(), 64));
  const bool share_a_pass = !options.candidates && options.limits.empty() && !model.matches_terms();
  return share_a_pass ? std::max(lists / kGroup * kGroup, kGroup) : std::max<size_t>(lists, 1);
}

absl::Status Lists::Add(const kvstore::ReadView& view, std::span<const Ranked> items,
                        v1::Source source, std::span<const Reasons> reasons) {
  constexpr size_t kBytesBesideText = 12;
  ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
  v1::Ranking& ranking = *results_.Add();
  ranking.set_source(source);
  for (const auto& [score, id] : items) {
    ranking.add_scores(score);
    bytes_ += kBytesBesideText + (*ranking.add_items() = id.ToString()).size();
    if (options_->with_titles)
      bytes_ += (*ranking.add_titles() = ParseDetails(details->Find(id)).title()).size();
  }
  for (size_t i = 0; i < reasons.size(); ++i) {
    v1::Explanation& explanation = *ranking.add_explanations() =
        Explain(items[i], reasons[i], *options_, *details);
    bytes_ += explanation.ByteSizeLong();
  }
  if (bytes_ <= kMaxListBytes) return absl::OkStatus();
  return ResourceExhausted("the reply would be over {} MiB; split the batch", kMaxListBytes >> 20);
}

}  // namespace factord::engine
