// The confidence intervals of an evaluation's measures.

#ifndef FACTORD_ENGINE_EVAL_MEAN_ESTIMATE_H_
#define FACTORD_ENGINE_EVAL_MEAN_ESTIMATE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace factord::engine {

// How far each bucket of users, or of rows, moves a measure. The sum of their squares is its
// variance, and that of two models' differences is the variance of their difference.
using Influences = std::vector<double>;

// By the name of the measure.
using InfluencesByMeasure = std::map<std::string, Influences>;

// The mean of values that come in units, such as a user's lists. A unit's values may be alike, so
// only units count as independent. They are hashed into buckets, which bounds the memory.
class MeanEstimate {
 public:
  static constexpr size_t kBuckets = 4096;

  void Add(uint64_t unit_hash, double sum, double count = 1);

  double count() const { return total_.count; }
  double mean() const { return total_.sum / total_.count; }

  // `slope` is the derivative of the measure by the mean.
  Influences Spread(double slope = 1) const;

 private:
  struct Sum {
    double sum = 0;
    double count = 0;
  };

  Sum total_;
  std::vector<Sum> buckets_ = std::vector<Sum>(kBuckets);
};

// Returns half the width of the 95% confidence interval of a measure or, given `other`, of the
// difference of two.
double MarginOf(const Influences& influences, const Influences& other = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EVAL_MEAN_ESTIMATE_H_
