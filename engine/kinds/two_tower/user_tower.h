// The user tower as a model serves it, on the host.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_USER_TOWER_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_USER_TOWER_H_

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "engine/data/user_items.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// The items that make a user's vector, with their weights in the pooled sum.
struct PooledItems {
  static constexpr size_t kMaxDated = 12;

  // A user with fewer dated items gets undated ones, up to this many in all.
  static constexpr size_t kMaxItems = 48;

  // `history` must have the user's pairs.
  static PooledItems Of(std::span<const Event> events, const kvstore::PairTable& history,
                        std::optional<kvstore::Id> user);

  // Returns the weight of the item at a place, before Normalize.
  static float WeightAt(size_t place, size_t dated) {
    return 1 / static_cast<float>(std::min(place, dated) + 1);
  }

  // Scales weights to length 1, so that the sum does not grow with the history.
  static void Normalize(std::span<float> weights);

  explicit PooledItems(UserItems latest);

  UserItems items;
  std::vector<float> weights;
};

// The dense layer of the user tower.
class UserTower {
 public:
  static absl::StatusOr<UserTower> Read(const kvstore::ReadView& view, size_t factors);

  // Returns a user's vector. `rows` has the vector of each of its items.
  std::vector<float> VectorOf(const PooledItems& pooled, std::span<const float> rows) const;

  // Does the same with the vectors that the view has.
  absl::StatusOr<std::vector<float>> VectorOf(const PooledItems& pooled,
                                              const kvstore::ReadView& view) const;

 private:
  std::vector<float> weights_;  // A row for each unit.
  std::vector<float> biases_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_USER_TOWER_H_
