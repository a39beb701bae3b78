#include "engine/kinds/als/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "status/errors.h"

namespace factord::engine {
namespace {

// One step along a line. It multiplies each setting, but adds to the weight of strengths.
struct Line {
  double regularization = 1;
  double unseen_weight = 1;
  double strength_weight = 0;
  double noise = 1;
};

// The error has a narrow valley across the regularization, so that comes first and last. The
// other lines run along the valley.
constexpr std::array<Line, 4> kRankLines = {{{.regularization = 1.6},
                                             {.regularization = 1.35, .unseen_weight = 3},
                                             {.strength_weight = 0.4},
                                             {.regularization = 1.25}}};
constexpr std::array<Line, 4> kRateLines = {{{.regularization = 1.4, .noise = 1.4},
                                             {.regularization = 1.6},
                                             {.noise = 1.2},
                                             {.regularization = 1.25}}};

// Returns the search directions without their fixed settings. A direction whose own setting is
// fixed is left out.
std::vector<Line> OpenLines(const v1::ModelSpec& spec, bool strengths_vary) {
  const v1::Als& fixed = spec.als();
  std::vector<Line> lines;
  for (Line line : spec.task() == v1::TASK_RANK ? kRankLines : kRateLines) {
    if (line.unseen_weight != 1 && fixed.has_unseen_weight()) continue;
    if (line.noise != 1 && fixed.has_noise()) continue;
    if (line.strength_weight != 0 && (fixed.has_strength_weight() || !strengths_vary)) continue;
    if (fixed.has_regularization()) line.regularization = 1;
    if (line.regularization * line.unseen_weight * line.noise + line.strength_weight == 1) continue;
    lines.push_back(line);
  }
  return lines;
}

v1::Als Moved(v1::Als als, const Line& line, double steps) {
  const auto scaled = [&](double value, double factor) {
    return std::clamp(value * std::pow(factor, steps), kMinAlsSetting, kMaxAlsSetting);
  };
  als.set_regularization(scaled(als.regularization(), line.regularization));
  if (line.unseen_weight != 1)
    als.set_unseen_weight(scaled(als.unseen_weight(), line.unseen_weight));
  if (line.noise != 1) als.set_noise(scaled(als.noise(), line.noise));
  if (line.strength_weight != 0) {
    // Never 0, so that a repeated event always counts for something.
    als.set_strength_weight(
        std::clamp(als.strength_weight() + steps * line.strength_weight, 0.1, kMaxStrengthWeight));
  }
  return als;
}

double SumOfSquaredCounts(const PairMatrix& pairs) {
  double sum = 0;
  for (size_t row = 0; row < pairs.rows(); ++row) sum += std::pow(pairs.Row(row).size(), 2);
  return sum;
}

// Guesses the regularization. A pattern survives if its singular value in the matrix of seen pairs
// exceeds it, so it should lie near what chance alone would give, and well below the largest one.
double GuessRankRegularization(const AlsData& data) {
  const auto pairs = static_cast<double>(data.by_user.size());
  const double by_chance =
      std::sqrt(pairs / data.by_user.rows()) + std::sqrt(pairs / data.by_item.rows());
  const double largest =
      std::sqrt(SumOfSquaredCounts(data.by_user) * SumOfSquaredCounts(data.by_item)) / pairs;
  return std::min(0.6 * by_chance, largest / 4);
}

}  // namespace

v1::Als FirstGuess(const v1::ModelSpec& spec, const AlsData& data, bool searched) {
  v1::Als als;
  if (data.ranks) {
    als.set_regularization(GuessRankRegularization(data));
    als.set_unseen_weight(0.1);
    als.set_strength_weight(0.5);
  } else {
    // The prior lets the factors explain half of the variance.
    als.set_noise(searched ? 0.45 : 0.05);
    als.set_regularization(als.noise() * std::sqrt(spec.factors() / 0.5));
  }
  als.MergeFrom(spec.als());
  return als;
}

bool HasSettingsToTune(const v1::ModelSpec& spec, bool strengths_vary) {
  return !OpenLines(spec, strengths_vary).empty();
}

absl::StatusOr<v1::Als> TuneAls(
    const v1::ModelSpec& spec, bool strengths_vary, const v1::Als& start,
    const std::function<absl::StatusOr<double>(const v1::Als&)>& error_of) {
  v1::Als best = start;
  ASSIGN_OR_RETURN(double least, error_of(start));
  int trials = 1;
  for (const Line& line : OpenLines(spec, strengths_vary)) {
    for (const double sign : {1.0, -1.0}) {
      int gains = 0;
      for (; trials < kMaxTrials; ++gains) {
        const v1::Als next = Moved(best, line, gains < 2 ? sign : 2 * sign);
        if (next.SerializeAsString() == best.SerializeAsString()) break;
        ++trials;
        ASSIGN_OR_RETURN(const double error, error_of(next));
        if (!(error < least)) break;
        best = next;
        least = error;
      }
      if (gains > 0) break;
    }
  }
  return best;
}

}  // namespace factord::engine
