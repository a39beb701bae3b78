// How an Evaluate measures lists: nDCG@10, recall@20, and the hit rate and coverage at 10.

#ifndef FACTORD_ENGINE_MODEL_LIST_MEASURES_H_
#define FACTORD_ENGINE_MODEL_LIST_MEASURES_H_

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <set>
#include <vector>

#include "engine/eval/mean_estimate.h"
#include "engine/model/recommend.h"

namespace factord::engine {

// Returns the rows of a chunk as the events of a model that ranks, each with its strength.
absl::StatusOr<std::vector<kvstore::Link>> StrengthsIn(const Inputs& rows);

// Some users' lists, from a model and from its baselines.
struct ListsToMeasure {
  using Ask = absl::FunctionRef<absl::StatusOr<Lists>(const RecommendTarget&, const ListOptions&)>;

  static absl::StatusOr<ListsToMeasure> For(RecommendTarget target, bool has_trends, Ask ask);

  Lists learned;
  Lists popular;
  Lists trending;  // Empty unless the model has trends.
};

// Returns the number of items that a model can list.
size_t CountAvailable(const Retriever& model, const kvstore::BlobTable& details);

// The measures of many lists, beside their baselines'.
class ListMeasures {
 public:
  // Measures the lists at `place`, which are that user's, against at least one item.
  void Add(ListsToMeasure& lists, int place, kvstore::Id user, const std::set<kvstore::Id>& wanted);

  // `available` counts the items that could have been listed.
  void FillIn(size_t available, v1::EvaluateResponse& result) const;
  InfluencesByMeasure Spreads() const;

 private:
  struct Sums {
    void Add(const v1::Ranking& list, kvstore::Id user, const std::set<kvstore::Id>& wanted);

    MeanEstimate ndcg;
    MeanEstimate recall;
    MeanEstimate hit_rate;
    absl::flat_hash_set<uint64_t> listed;  // Hashes of the items.
  };

  Sums learned_;
  Sums popular_;
  Sums trending_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_LIST_MEASURES_H_
