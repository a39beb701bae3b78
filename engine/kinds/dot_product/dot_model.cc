#include "engine/kinds/dot_product/dot_model.h"

#include <algorithm>
#include <cmath>

#include "engine/data/vectors.h"
#include "engine/kinds/dot_product/mean.h"
#include "engine/kinds/dot_product/row_folder.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/math/blas.h"
#include "engine/math/kernels.h"
#include "status/errors.h"

namespace factord::engine {

using kvstore::Id;
using kvstore::kNoSlot;
using kvstore::Slot;

namespace {

float FirstWeight(const kvstore::Table& table, Slot slot) {
  float weight = 0;
  if (slot != kNoSlot) table.ReadAt(slot, {&weight, 1});
  return weight;
}

}  // namespace

void Rectify(std::span<float> values) {
  for (float& value : values) value = std::max(value, 0.0F);
}

absl::Status DotModel::Side::Read(const kvstore::ReadView& view, const char* dense_weight,
                                  const char* dense_bias, size_t width) {
  const std::vector<Id> units = PlacesAsIds(width);
  layer.resize(width * width);
  layer_bias.resize(width);
  RETURN_IF_ERROR(view.ReadWeights(dense_weight, units, layer).status());
  return view.ReadWeights(dense_bias, std::span(units).first(1), layer_bias).status();
}

absl::StatusOr<DotModel> DotModel::Read(const DotProduct& product, const kvstore::ReadView& view) {
  DotModel model;
  model.product_ = &product;
  model.width_ = product.spec().factors();
  model.view_ = &view;
  ASSIGN_OR_RETURN(model.item_weights_, view.BorrowTable(kItemWeight));
  if (product.is_neural()) {
    RETURN_IF_ERROR(model.users_.Read(view, kUserDenseWeight, kUserDenseBias, model.width_));
    RETURN_IF_ERROR(model.items_.Read(view, kItemDenseWeight, kItemDenseBias, model.width_));
    return model;
  }
  ASSIGN_OR_RETURN(model.item_biases_, view.BorrowTable(kItemBias));
  ASSIGN_OR_RETURN(model.mean_, ReadMean(view));
  return model;
}

absl::StatusOr<std::vector<Query>> DotModel::QueriesOf(std::span<const Id> users) const {
  kvstore::Floats weights(users.size() * width_);
  std::vector<float> biases(users.size());
  ASSIGN_OR_RETURN(const auto unknown, view_->ReadWeights(kUserWeight, users, weights));
  for (const uint32_t i : unknown) std::fill_n(&weights[i * width_], width_, 0);
  if (!is_neural()) {
    ASSIGN_OR_RETURN(const auto unbiased, view_->ReadWeights(kUserBias, users, biases));
    for (const uint32_t i : unbiased) biases[i] = 0;
  }
  std::vector<Query> queries;
  queries.reserve(users.size());
  for (uint32_t i = 0; i < users.size(); ++i) {
    const float* const row = &weights[i * width_];
    queries.push_back(
        Finish({{row, row + width_}, mean_ + biases[i], !std::ranges::binary_search(unknown, i)}));
  }
  return queries;
}

absl::StatusOr<std::optional<Query>> DotModel::QueryOfVisitor(std::span<const Id> recent) const {
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(*view_));
  const v1::LabelSummary& labels = statistics.labels();
  const bool ranks = product_->learner().ranks();
  const float mean = is_neural() ? static_cast<float>(ranks ? 0 : labels.mean()) : mean_;
  float label = labels.count() == 0 ? mean + 1 : labels.max();
  if (ranks) label = statistics.has_fold_in() ? statistics.fold_in().typical_strength() : 1;

  std::vector<RowFolder::Pair> pairs;
  for (const Id item : recent) {
    if (items().index().Find(item) != kNoSlot) pairs.push_back({item, label});
  }
  if (pairs.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const RowFolder folder,
                   RowFolder::ForUsers(*product_, *view_, statistics, mean));
  ASSIGN_OR_RETURN(RowFolder::Row row, folder.Solve(pairs));
  if (product_->spec().loss() == v1::LOSS_SAMPLED_SOFTMAX) {
    // The solved row aims at scores of 1, which the items' biases would drown. The factor was
    // chosen on validation splits of public sets of films and of plays.
    const float to_logits = 36 / std::sqrt(static_cast<float>(pairs.size()));
    for (float& weight : row) weight *= to_logits;
  }
  return Query{{row.begin(), row.end() - 1}, mean + row.back()};
}

Query DotModel::Finish(Query query) const {
  if (!is_neural()) return query;
  Rectify(query.vector);
  std::vector<float> hidden = users_.layer_bias;
  AddRowDots(width_, users_.layer, query.vector, hidden);
  AddRowDots(width_, hidden, items_.layer_bias, {&query.offset, 1});
  const int width = static_cast<int>(width_);
  KeepBlasOnOneThread();
  cblas_sgemv(CblasRowMajor, CblasTrans, width, width, 1, items_.layer.data(), width, hidden.data(),
              1, 0, query.vector.data(), 1);
  return query;
}

void DotModel::UpdateLayer(const kvstore::RowUpdate& rows) {
  for (const auto& [table, layer] :
       {std::pair(kUserDenseWeight, &users_.layer), std::pair(kUserDenseBias, &users_.layer_bias),
        std::pair(kItemDenseWeight, &items_.layer),
        std::pair(kItemDenseBias, &items_.layer_bias)}) {
    if (rows.table != table) continue;
    const size_t stride = rows.records.size() / rows.ids.size();
    for (size_t i = 0; i < rows.ids.size(); ++i)
      std::copy_n(&rows.records[i * stride], width_, &(*layer)[rows.ids[i].value() * width_]);
  }
}

Query DotModel::QueryOfRow(std::span<const float> user) const {
  return Finish({{user.begin(), user.end() - 1}, mean_ + user.back(), /*known=*/true});
}

float DotModel::ScoreOfRow(const Query& query, std::span<const float> item,
                           std::vector<float>& scratch) const {
  scratch.assign(item.begin(), item.end() - 1);
  if (is_neural()) Rectify(scratch);
  float score = query.offset + item.back();
  AddRowDots(width_, query.vector, scratch, {&score, 1});
  return score;
}

std::span<const float> DotModel::FeaturesAt(Slot slot, std::vector<float>& scratch) const {
  scratch.resize(width_);
  item_weights_->ReadAt(slot, scratch);
  if (is_neural()) Rectify(scratch);
  return scratch;
}

std::vector<const kvstore::Table*> DotModel::BiasTables() const {
  if (is_neural()) return {};
  return {item_biases_};
}

// It repeats the default, without that one's virtual calls for each item.
float DotModel::ScoreAt(const Query& query, Slot slot, std::vector<float>& scratch) const {
  if (slot == kNoSlot) return query.offset;
  float score = query.offset + BiasAt(slot);
  AddRowDots(width_, query.vector, FeaturesAt(slot, scratch), {&score, 1});
  return score;
}

float DotModel::BiasAt(Slot slot) const {
  if (is_neural()) return 0;
  return FirstWeight(*item_biases_, SlotIn(*item_biases_, slot));
}

}  // namespace factord::engine
