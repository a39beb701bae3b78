// The code that mf and neural_mf share: both score by a dot product.

#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_DOT_PRODUCT_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_DOT_PRODUCT_H_

#include <absl/status/statusor.h>

#include <memory>

#include "engine/gradient/learner.h"
#include "engine/kinds/dot_product/gram_cache.h"

namespace factord::engine {

// Fills in the default factors of an mf or a neural_mf, and refuses any loss but the squared one.
absl::Status ResolveDotProduct(v1::ModelSpec& spec);

// What the learners of mf and neural_mf share, whatever their solver: a score is the dot product of
// a user's vector and an item's.
//
// Thread-safe.
class DotProduct {
 public:
  enum class Shape { kPlain, kNeural };

  // `learner` must own this object.
  DotProduct(const Learner& learner, Shape shape) : learner_(learner), shape_(shape) {}

  const Learner& learner() const { return learner_; }
  const v1::ModelSpec& spec() const { return learner_.spec(); }
  bool is_neural() const { return shape_ == Shape::kNeural; }
  GramCache& user_gram() const { return user_gram_; }
  GramCache& item_gram() const { return item_gram_; }

  absl::StatusOr<std::unique_ptr<Retriever>> OpenRetriever(const kvstore::ReadView& view) const;

  // Returns callbacks that measure gradient steps by hit rate or RMSE. They borrow both arguments.
  absl::StatusOr<StepJudge> OpenJudge(const kvstore::ReadView& view, EventBatch& batch) const;

 private:
  const Learner& learner_;
  const Shape shape_;
  mutable GramCache user_gram_;
  mutable GramCache item_gram_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_DOT_PRODUCT_H_
