// The names of the tables of mf and neural_mf.

#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_TABLES_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_TABLES_H_

#include "engine/graph/graph.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The tables of both mf and neural_mf.
inline constexpr const char* kUserWeight = "user_weight";
inline constexpr const char* kItemWeight = "item_weight";

// The further tables of mf. Row 0 of kMean is the mean label, which is counted
// and not learned: the table has no optimizer.
inline constexpr const char* kUserBias = "user_bias";
inline constexpr const char* kItemBias = "item_bias";
inline constexpr const char* kMean = "mean";

// The input and the tables of mf's users, and of its items.
struct SideNames {
  const char* ids;
  const char* weights;
  const char* biases;
};
inline constexpr SideNames kUserSide = {kUsers, kUserWeight, kUserBias};
inline constexpr SideNames kItemSide = {kItems, kItemWeight, kItemBias};

// The tables of neural_mf's two dense layers.
inline constexpr const char* kUserDenseWeight = "fc_user_weight";
inline constexpr const char* kItemDenseWeight = "fc_item_weight";
inline constexpr const char* kUserDenseBias = "fc_user_bias";
inline constexpr const char* kItemDenseBias = "fc_item_bias";

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_TABLES_H_
