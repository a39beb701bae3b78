#include "engine/kinds/two_tower/user_tower.h"

#include <cmath>
#include <utility>

#include "engine/data/vectors.h"
#include "engine/kinds/two_tower/graph.h"
#include "engine/math/kernels.h"

namespace factord::engine {

PooledItems PooledItems::Of(std::span<const Event> events, const kvstore::PairTable& history,
                            std::optional<kvstore::Id> user) {
  UserItems items = UserItems::Of(events, kMaxDated);
  if (items.dated < kMaxDated) items.FillUp(history, user, kMaxItems);
  return PooledItems(std::move(items));
}

void PooledItems::Normalize(std::span<float> weights) {
  float squares = 0;
  for (const float weight : weights) squares += weight * weight;
  for (float& weight : weights) weight /= std::sqrt(squares);
}

PooledItems::PooledItems(UserItems latest) : items(std::move(latest)) {
  while (weights.size() < items.ids.size())
    weights.push_back(WeightAt(weights.size(), items.dated));
  Normalize(weights);
}

absl::StatusOr<UserTower> UserTower::Read(const kvstore::ReadView& view, size_t factors) {
  const std::vector<kvstore::Id> units = PlacesAsIds(factors);
  UserTower tower;
  tower.weights_.resize(factors * 2 * factors);
  tower.biases_.resize(factors);
  RETURN_IF_ERROR(view.ReadWeights(kUserTowerWeight, units, tower.weights_).status());
  RETURN_IF_ERROR(
      view.ReadWeights(kUserTowerBias, std::span(units).first(1), tower.biases_).status());
  return tower;
}

std::vector<float> UserTower::VectorOf(const PooledItems& pooled,
                                       std::span<const float> rows) const {
  const size_t factors = biases_.size();
  std::vector<float> joined(2 * factors);
  for (size_t i = 0; i < pooled.weights.size(); ++i) {
    for (size_t factor = 0; factor < factors; ++factor)
      joined[factor] += pooled.weights[i] * rows[i * factors + factor];
  }
  if (pooled.items.dated > 0) std::ranges::copy(rows.first(factors), &joined[factors]);
  std::vector<float> vector = biases_;
  for (size_t factor = 0; factor < factors; ++factor) vector[factor] += joined[factor];
  AddRowDots(joined.size(), weights_, joined, vector);
  return vector;
}

absl::StatusOr<std::vector<float>> UserTower::VectorOf(const PooledItems& pooled,
                                                       const kvstore::ReadView& view) const {
  ASSIGN_OR_RETURN(const std::vector<float> rows,
                   ReadVectors(view, kItemTower, pooled.items.ids, biases_.size()));
  return VectorOf(pooled, rows);
}

}  // namespace factord::engine
