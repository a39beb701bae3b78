// The graphs of the built-in kinds.

#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_TABLES_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_TABLES_H_

#include "engine/graph/graph.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

inline constexpr const char* kEmbeddingGroup = "embedding";
inline constexpr const char* kDenseGroup = "dense";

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

// The input of fm, and its tables: each feature's factors and linear weight, and the constant.
inline constexpr const char* kFeatures = "features";
inline constexpr const char* kFmFactors = "v";
inline constexpr const char* kFmLinear = "w";
inline constexpr const char* kFmConstant = "w0";

// That of its kind, or its own.
v1::Graph GraphOf(const v1::ModelSpec& spec);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_TABLES_H_
