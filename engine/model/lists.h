#ifndef FACTORD_ENGINE_MODEL_LISTS_H_
#define FACTORD_ENGINE_MODEL_LISTS_H_

#include <absl/status/statusor.h>

#include <functional>
#include <span>

#include "engine/model/model.h"
#include "engine/search/finder.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// The answer of Recommend or of SimilarItems.
class Lists {
 public:
  // Finds some of the lists, in order from `first`, and at least one if any is left.
  using FindSome =
      std::function<absl::Status(const Learner&, const kvstore::ReadView&, size_t first, Lists&)>;

  Lists() = default;
  explicit Lists(const ListOptions& options) : options_(&options) {}

  // Calls `find_some` until there are `count` lists, and lets writes in between the calls. So each
  // list is exact at one version, and a large batch holds nothing up.
  static absl::StatusOr<Lists> Collect(const Model& model, size_t count, const ListOptions& options,
                                       Similarity similarity, const FindSome& find_some);

  // Returns how many lists one call should find.
  static size_t ListsPerCall(const Learner& learner, const Retriever& model,
                             const ListOptions& options);

  // Adds a list. `reasons` has those of each item's score before its boosts, or is empty.
  absl::Status Add(const kvstore::ReadView& view, std::span<const Ranked> items, v1::Source source,
                   std::span<const Reasons> reasons = {});

  google::protobuf::RepeatedPtrField<v1::Ranking>& results() { return results_; }

  // Returns the model's version for the first list. No other list is older.
  uint64_t version() const { return version_; }

 private:
  google::protobuf::RepeatedPtrField<v1::Ranking> results_;
  uint64_t version_ = 0;
  const ListOptions* options_ = nullptr;  // While it is being filled.
  size_t bytes_ = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_LISTS_H_
