// The network of two towers, which the kind two_tower and a blend's signal `towers` share.
//
// An item's vector is its id's embedding plus the mean of its terms'. A user's is the weighted sum
// of its latest items' vectors, plus a dense layer of that sum and the last item's vector. A Fit
// learns ids and terms apart, and a model keeps each item's whole vector.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_GRAPH_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_GRAPH_H_

#include "engine/graph/placement.h"
#include "engine/graph/shared_negatives.h"
#include "factord/v1/table.pb.h"

namespace factord::engine {

// The tables that a model keeps.
inline constexpr const char* kItemTower = "item_tower";
inline constexpr const char* kTermTower = "term_tower";
inline constexpr const char* kUserTowerWeight = "user_tower_weight";
inline constexpr const char* kUserTowerBias = "user_tower_bias";

// The inputs beside kItems. These two are bags of items.
inline constexpr const char* kPooledItems = "pooled_items";
inline constexpr const char* kLastItem = "last_item";

// Only a Fit has the rest: the terms of those three, and two masks for dropout.
inline constexpr const char* kPooledTerms = "pooled_terms";
inline constexpr const char* kLastTerms = "last_terms";
inline constexpr const char* kItemTerms = "item_terms";
inline constexpr const char* kPooledMask = "pooled_mask";
inline constexpr const char* kLastMask = "last_mask";

// Returns the network on items' whole vectors.
Towers KeptTowers(int factors);

// Returns the network that a Fit trains, in which kItemTower holds only the ids' embeddings.
Towers TowersToFit(int factors);

// Returns the groups of both, with their default devices.
Groups TowerGroups();

inline constexpr int kTowerBatchSize = 1024;

// Returns the default optimizer, which is meant for the sum of a batch's losses. A dense layer
// takes this share of its rate.
v1::Optimizer TowerOptimizer();
inline constexpr double kUserLayerRate = 0.1;

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_GRAPH_H_
