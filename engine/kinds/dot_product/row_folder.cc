#include "engine/kinds/dot_product/row_folder.h"

#include <algorithm>
#include <numeric>

#include "engine/kinds/dot_product/dot_model.h"
#include "engine/kinds/dot_product/solver.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// A row that the history does not explain still came from pairs. These say how many pairs like each
// new one are assumed to agree with the row, and how many with its bias.
constexpr double kPairsBehindRow = 2;
constexpr double kPairsBehindBias = 20;

// Returns light penalties, with which a few events already shape a row.
storage::v1::FoldIn StandardProblem(const v1::ModelSpec& spec) {
  const v1::Als& als = spec.als();
  storage::v1::FoldIn problem;
  problem.set_unseen_weight(
      static_cast<float>(als.has_unseen_weight() ? als.unseen_weight() : 0.1));
  problem.set_strength_weight(
      static_cast<float>(als.has_strength_weight() ? als.strength_weight() : 0.5));
  problem.set_typical_strength(1);
  storage::v1::Penalty& penalty = *problem.mutable_user();
  const double usual = spec.task() == v1::TASK_RANK ? 0.1 : 1;
  penalty.set_base(static_cast<float>(als.has_regularization() ? als.regularization() : usual));
  penalty.set_per_pair(0.05F);
  penalty.set_bias(1);
  *problem.mutable_item() = penalty;
  return problem;
}

}  // namespace

RowFolder::RowFolder(const DotProduct& product, const kvstore::ReadView& view,
                     const Statistics& statistics, float mean)
    : view_(&view),
      width_(product.spec().factors()),
      ranks_(product.spec().task() == v1::TASK_RANK),
      neural_(product.is_neural()),
      fitted_(statistics.has_fold_in()),
      mean_(mean),
      labels_(statistics.labels()),
      problem_(fitted_ ? statistics.fold_in() : StandardProblem(product.spec())) {}

absl::Status RowFolder::SumGram(absl::StatusOr<const kvstore::Table*> others, GramCache& cache) {
  RETURN_IF_ERROR(others.status());
  ASSIGN_OR_RETURN(const v1::Table* all, view_->FindTable(other_.weights));
  gram_ = cache.Of(**others, all->rows(), neural_);
  return absl::OkStatus();
}

absl::StatusOr<RowFolder> RowFolder::ForUsers(const DotProduct& product,
                                              const kvstore::ReadView& view,
                                              const Statistics& statistics, float mean,
                                              const Rows* items) {
  RowFolder folder(product, view, statistics, mean);
  folder.penalty_ = folder.problem_.user();
  folder.newer_ = items;
  folder.other_ = kItemSide;
  if (folder.ranks_)
    RETURN_IF_ERROR(folder.SumGram(view.BorrowTable(kItemWeight), product.item_gram()));
  return folder;
}

absl::StatusOr<RowFolder> RowFolder::ForItems(const DotProduct& product,
                                              const kvstore::ReadView& view,
                                              const Statistics& statistics, float mean,
                                              const Rows& users) {
  RowFolder folder(product, view, statistics, mean);
  folder.penalty_ = folder.problem_.item();
  folder.newer_ = &users;
  folder.other_ = kUserSide;
  if (folder.ranks_)
    RETURN_IF_ERROR(folder.SumGram(view.BorrowSample(kUserWeight), product.user_gram()));
  return folder;
}

absl::StatusOr<std::vector<float>> RowFolder::ReadOthers(std::span<const Pair> pairs) const {
  std::vector<kvstore::Id> ids(pairs.size());
  std::ranges::transform(pairs, ids.begin(), &Pair::other);
  kvstore::Floats weights(ids.size() * width_);
  std::vector<float> biases(ids.size());
  ASSIGN_OR_RETURN(const auto absent, view_->ReadWeights(other_.weights, ids, weights));
  if (neural_) {
    Rectify(weights);
  } else if (!ranks_) {
    RETURN_IF_ERROR(view_->ReadWeights(other_.biases, ids, biases).status());
  }
  // Rows of zeros would keep each other so. A model that starts from nothing needs random ones.
  const auto is_newer = [&](kvstore::Id id) { return newer_ != nullptr && newer_->contains(id); };
  if (fitted_ || absent.size() < ids.size() || std::ranges::any_of(ids, is_newer)) {
    for (const uint32_t i : absent) std::fill_n(&weights[i * width_], width_, 0);
  }

  std::vector<float> rows(ids.size() * (width_ + 1));
  for (size_t i = 0; i < ids.size(); ++i) {
    float* const row = &rows[i * (width_ + 1)];
    if (is_newer(ids[i])) {
      std::ranges::copy(newer_->at(ids[i]), row);
    } else {
      *std::copy_n(&weights[i * width_], width_, row) = biases[i];
    }
  }
  return rows;
}

// Solves a row. With `start`, it solves for the step from there.
absl::StatusOr<RowFolder::Row> RowFolder::SolveFrom(const Row* start,
                                                    std::span<const Pair> pairs) const {
  ASSIGN_OR_RETURN(std::vector<float> others, ReadOthers(pairs));
  const size_t unknowns = ranks_ ? width_ : width_ + 1;
  LeastSquares problem(unknowns);
  double count = 0;
  for (size_t i = 0; i < pairs.size(); ++i) {
    // In the place of the other row's bias comes the 1 that this row's bias is multiplied by.
    const std::span<float> other(&others[i * (width_ + 1)], width_ + 1);
    const float other_bias = std::exchange(other.back(), 1);
    const std::span<const float> terms = other.first(unknowns);
    const double explained =
        start == nullptr ? 0 : std::inner_product(terms.begin(), terms.end(), start->begin(), 0.0);
    if (ranks_) {
      const float weight =
          WeightOfStrength(pairs[i].label, problem_.typical_strength(), problem_.strength_weight());
      problem.AddRow(terms, pairs[i].count * weight, std::max(1 - explained, 0.0));
    } else {
      const float label = labels_.count() == 0
                              ? pairs[i].label
                              : std::clamp(pairs[i].label, labels_.min(), labels_.max());
      problem.AddRow(terms, pairs[i].count, label - mean_ - other_bias - explained);
    }
    if (start != nullptr) problem.AddRow(terms, kPairsBehindRow, 0);
    count += pairs[i].count;
  }
  for (size_t i = 0; i < width_; ++i)
    problem.AddPenalty(i, penalty_.base() + penalty_.per_pair() * count);
  if (ranks_) {
    problem.AddGram(*gram_, problem_.unseen_weight());
  } else {
    problem.AddPenalty(width_, penalty_.bias() + (start == nullptr ? 0 : kPairsBehindBias));
  }
  ASSIGN_OR_RETURN(Row row, std::move(problem).Solve());
  row.resize(width_ + 1);
  return row;
}

absl::StatusOr<RowFolder::Row> RowFolder::Solve(std::span<const Pair> pairs) const {
  return SolveFrom(nullptr, pairs);
}

absl::StatusOr<RowFolder::Row> RowFolder::Nudge(Row row, std::span<const Pair> pairs) const {
  ASSIGN_OR_RETURN(const Row step, SolveFrom(&row, pairs));
  std::ranges::transform(row, step, row.begin(), std::plus());
  return row;
}

}  // namespace factord::engine
