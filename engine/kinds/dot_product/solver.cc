#include "engine/kinds/dot_product/solver.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/math/kernels.h"
#include "kvstore/base/id.h"
#include "kvstore/base/parallel.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// With the Gram matrix diagonal, the preconditioner is nearly exact for a row of few pairs.
constexpr int kStepsPerSweep = 2;
constexpr size_t kRowsPerBlock = 64;

// Popularity orders the items for a user who is unknown, or of whom the factors say nothing. It is
// too small to matter otherwise: this is the bias of an item that every user has.
constexpr double kBiasOfPopularity = 0.01;

// What a row's problem needs to know of a row of the other side, in one cache line.
struct RowSummary {
  float square = 0;  // Of its length.
  float bias = 0;
  float variance = 0;
};

std::vector<RowSummary> Summarize(AlsSolver::Side& side) {
  constexpr size_t kRows = 4096;
  std::vector<RowSummary> summaries(side.biases.size());
  kvstore::ForEachBlock(summaries.size(), kRows, [&](size_t begin, size_t end) {
    const std::span<const float> rows = side.factors.Rows(begin, end);
    std::vector<float> squares(end - begin);
    AddRowDots(side.factors.stride(), rows, rows, squares);
    for (size_t i = begin; i < end; ++i) {
      summaries[i] = {squares[i - begin], side.biases[i], side.variances[i]};
    }
  });
  return summaries;
}

double MeanVariance(const PairMatrix& pairs, const AlsSolver::Side& side) {
  double sum = 0;
  for (size_t row = 0; row < pairs.rows(); ++row) {
    sum += static_cast<double>(pairs.Row(row).size()) * side.variances[row];
  }
  return sum / static_cast<double>(pairs.size());
}

}  // namespace

AlsData::AlsData(v1::Task task, std::vector<Example> pairs, size_t users, size_t items)
    : ranks(task == v1::TASK_RANK),
      by_user(PairMatrix::ByUser(Rescale(pairs), users)),
      by_item(PairMatrix::ByItem(pairs, items)) {}

std::span<const Example> AlsData::Rescale(std::span<Example> pairs) {
  const auto count = static_cast<double>(pairs.size());
  if (ranks) {
    // The geometric mean, since counts have long tails.
    double logarithms = 0;
    double positive = 0;
    for (const Example& pair : pairs) {
      if (pair.label == 0) continue;
      logarithms += std::log(pair.label);
      ++positive;
    }
    if (positive > 0) scale = std::max(std::exp(logarithms / positive), 1e-15);
    for (Example& pair : pairs)
      pair.label = WeightOfStrength(pair.label, static_cast<float>(scale), 1);
    return pairs;
  }
  for (const Example& pair : pairs) mean += pair.label / count;
  double variance = 0;
  for (const Example& pair : pairs) variance += (pair.label - mean) * (pair.label - mean) / count;
  if (std::sqrt(variance) > 1e-6 * std::abs(mean)) scale = std::sqrt(variance);
  for (Example& pair : pairs) pair.label = static_cast<float>((pair.label - mean) / scale);
  return pairs;
}

AlsSolver::AlsSolver(const AlsData& data, const v1::ModelSpec& spec, v1::Als settings)
    : data_(data),
      settings_(std::move(settings)),
      users_(data.by_user.rows(), spec.factors()),
      items_(data.by_item.rows(), spec.factors()) {
  // To rate, the dot product of two such rows would explain half of the labels' variance.
  const double deviation = data.ranks ? 0.03 : std::pow(0.5 / spec.factors(), 0.25);
  const double bound = deviation * std::sqrt(3.0);
  uint64_t counter = kvstore::Mix(spec.seed());
  for (size_t item = 0; item < items_.biases.size(); ++item) {
    const auto pairs = static_cast<double>(data.by_item.Row(item).size());
    if (pairs == 0) continue;
    for (float& weight : items_.factors.Row(item)) {
      weight = static_cast<float>(static_cast<int64_t>(kvstore::Mix(++counter)) * 0x1p-63 * bound);
    }
    if (!data.ranks) continue;
    items_.biases[item] = static_cast<float>(kBiasOfPopularity * pairs / data.by_user.rows());
  }
  constexpr double kFirstBiasVariance = 0.2;
  users_.bias_penalty = items_.bias_penalty = static_cast<float>(
      settings_.noise() == 0 ? settings_.regularization() : settings_.noise() / kFirstBiasVariance);
}

size_t AlsSolver::BytesOf(size_t pairs, size_t ids, size_t factors) {
  return pairs * (2 * sizeof(PairMatrix::Entry) + sizeof(Example)) +
         ids * (Factors::StrideOf(factors) + 8) * sizeof(float);
}

absl::Status AlsSolver::Sweep() {
  if (!std::exchange(started_, true)) RETURN_IF_ERROR(Solve(data_.by_user, users_, items_));
  RETURN_IF_ERROR(Solve(data_.by_item, items_, users_));
  return Solve(data_.by_user, users_, items_);
}

storage::v1::Penalty AlsSolver::PenaltyOf(const PairMatrix& pairs, size_t others) const {
  storage::v1::Penalty penalty;
  penalty.set_base(static_cast<float>(settings_.regularization()));
  if (!data_.ranks) return penalty;
  const double unseen = settings_.unseen_weight() * static_cast<double>(others);
  const double per_pair =
      settings_.regularization() / (static_cast<double>(pairs.size()) / pairs.rows() + unseen);
  penalty.set_base(static_cast<float>(per_pair * unseen));
  penalty.set_per_pair(static_cast<float>(per_pair));
  return penalty;
}

absl::Status AlsSolver::Solve(const PairMatrix& pairs, Side& side, Side& other) {
  ASSIGN_OR_RETURN(std::vector<float> diagonal, Diagonalize(other.factors, side.factors));
  std::vector<float> spread = diagonal;
  const float trace = std::accumulate(diagonal.begin(), diagonal.end(), 1e-30F);
  for (float& share : spread) share /= trace;
  for (float& value : diagonal) value *= static_cast<float>(settings_.unseen_weight());

  const std::vector<RowSummary> summaries = Summarize(other);
  const storage::v1::Penalty penalty = PenaltyOf(pairs, summaries.size());
  const auto follow = static_cast<float>(settings_.strength_weight());
  const auto noise = static_cast<float>(settings_.noise());
  const auto width = static_cast<float>(side.factors.width());
  const bool ranks = data_.ranks;
  kvstore::ForEachBlock(pairs.rows(), kRowsPerBlock, [&](size_t begin, size_t end) {
    std::vector<RowTerm> terms(pairs.Rows(begin, end).size());
    std::vector<RowProblem> problems;
    problems.reserve(end - begin);
    RowTerm* term = terms.data();
    for (size_t row = begin; row < end; ++row) {
      const std::span<const PairMatrix::Entry> entries = pairs.Row(row);
      RowProblem problem{{term, entries.size()},
                         penalty.base() + penalty.per_pair() * static_cast<float>(entries.size())};
      for (const auto& [column, value] : entries) {
        const RowSummary& summary = summaries[column];
        *term = ranks ? RowTerm{column, 1 - follow + follow * value, 1}
                      : RowTerm{column, 1, value - summary.bias};
        problem.penalty += summary.variance;
        problem.mass += term++->weight * summary.square;
      }
      side.variances[row] = noise / (problem.penalty + problem.mass / width);
      problems.push_back(problem);
    }
    ImproveRows({side.factors.stride(), problems, other.factors.values(), diagonal, spread,
                 side.bias_penalty},
                kStepsPerSweep, side.factors.Rows(begin, end),
                std::span(side.biases).subspan(begin, ranks ? 0 : end - begin));
  });
  if (noise > 0) LearnBiasPenalty(pairs, side);
  return absl::OkStatus();
}

// Sets the biases' prior variance to the mean of their expected squares.
void AlsSolver::LearnBiasPenalty(const PairMatrix& pairs, Side& side) const {
  double squares = 0;
  for (size_t row = 0; row < pairs.rows(); ++row) {
    squares += side.biases[row] * side.biases[row] +
               settings_.noise() / (side.bias_penalty + static_cast<double>(pairs.Row(row).size()));
  }
  side.bias_penalty = static_cast<float>(settings_.noise() * pairs.rows() / squares);
}

storage::v1::FoldIn AlsSolver::FoldIn() const {
  storage::v1::FoldIn fold_in;
  storage::v1::Penalty& user = *fold_in.mutable_user() =
      PenaltyOf(data_.by_user, data_.by_item.rows());
  storage::v1::Penalty& item = *fold_in.mutable_item() =
      PenaltyOf(data_.by_item, data_.by_user.rows());
  if (data_.ranks) {
    fold_in.set_unseen_weight(static_cast<float>(settings_.unseen_weight()));
    fold_in.set_strength_weight(static_cast<float>(settings_.strength_weight()));
    fold_in.set_typical_strength(static_cast<float>(data_.scale));
    return fold_in;
  }
  const auto rescale = [&](storage::v1::Penalty& penalty, const Side& side, double other_variance) {
    penalty.set_base(static_cast<float>(penalty.base() * data_.scale));
    penalty.set_per_pair(static_cast<float>(other_variance * data_.scale));
    penalty.set_bias(side.bias_penalty);
  };
  rescale(user, users_, MeanVariance(data_.by_item, items_));
  rescale(item, items_, MeanVariance(data_.by_user, users_));
  return fold_in;
}

}  // namespace factord::engine
