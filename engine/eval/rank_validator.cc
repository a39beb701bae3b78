#include "engine/eval/rank_validator.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/eval/validator.h"
#include "engine/math/parallel.h"

namespace factord::engine {
namespace {

constexpr size_t kListLength = 10;

double Discount(size_t place) { return 1 / std::log2(static_cast<double>(place + 2)); }

double MeanOf(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

PairMatrix SeenBy(const PairMatrix& held_out, std::span<const Example> training) {
  std::vector<Example> pairs;
  for (const Example& pair : training) {
    if (!held_out.Row(pair.first).empty()) pairs.push_back(pair);
  }
  return PairMatrix::ByUser(pairs, held_out.rows());
}

}  // namespace

RankValidator::RankValidator(const Split& split, size_t users, size_t items, size_t threads)
    : threads_(threads),
      held_out_(PairMatrix::ByUser(split.held_out, users)),
      seen_(SeenBy(held_out_, split.training)) {
  for (uint32_t user = 0; user < users; ++user) {
    if (!held_out_.Row(user).empty()) judged_.push_back(user);
  }
  std::vector<float> popularity(items);
  for (const Example& pair : split.training) ++popularity[pair.second];
  baselines_ = Ndcgs(Factors(judged_.size(), 1), Factors(items, 1), popularity);
}

v1::Validation RankValidator::Judge(const Factors& users, const Factors& items,
                                    std::span<const float> biases) const {
  v1::Validation result;
  result.set_rows(held_out_.size());
  const std::vector<double> ndcgs = Ndcgs(users, items, biases);
  result.set_ndcg(MeanOf(ndcgs));
  result.set_baseline_ndcg(MeanOf(baselines_));
  PairedDifferences differences;
  for (size_t i = 0; i < ndcgs.size(); ++i) differences.Add(ndcgs[i] - baselines_[i]);
  result.set_standard_error(differences.StandardError());
  return result;
}

std::vector<double> RankValidator::Ndcgs(const Factors& users, const Factors& items,
                                         std::span<const float> biases) const {
  const size_t block = std::clamp<size_t>((size_t{1} << 23) / items.rows(), 8, 128);
  std::vector<double> ndcgs(judged_.size());
  ForEachBlock(threads_, judged_.size(), block, [&](size_t begin, size_t end) {
    Factors some(end - begin, users.width());
    for (size_t i = begin; i < end; ++i)
      std::ranges::copy(users.Row(i), some.Row(i - begin).begin());
    kvstore::Floats scores(some.rows() * items.rows());
    MultiplyRows(some, items, scores);
    for (size_t i = begin; i < end; ++i) {
      const auto own = std::span(scores).subspan((i - begin) * items.rows(), items.rows());
      ndcgs[i] = NdcgOf(judged_[i], own, biases);
    }
  });
  return ndcgs;
}

double RankValidator::NdcgOf(uint32_t user, std::span<float> scores,
                             std::span<const float> biases) const {
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  for (const auto& pair : seen_.Row(user)) scores[pair.column] = kNever;
  using Entry = std::pair<float, uint32_t>;
  std::vector<Entry> best;
  float threshold = kNever;
  for (uint32_t item = 0; item < scores.size(); ++item) {
    const float score = scores[item] + biases[item];
    if (!(score > threshold)) continue;
    best.insert(std::ranges::upper_bound(best, score, std::greater(), &Entry::first),
                {score, item});
    if (best.size() > kListLength) best.pop_back();
    if (best.size() == kListLength) threshold = best.back().first;
  }

  const std::span<const PairMatrix::Entry> relevant = held_out_.Row(user);
  double gain = 0;
  double ideal = 0;
  for (size_t place = 0; place < best.size(); ++place) {
    if (place < relevant.size()) ideal += Discount(place);
    if (std::ranges::count(relevant, best[place].second, &PairMatrix::Entry::column) > 0) {
      gain += Discount(place);
    }
  }
  return gain == 0 ? 0 : gain / ideal;
}

}  // namespace factord::engine
