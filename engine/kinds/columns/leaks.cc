#include "engine/kinds/columns/leaks.h"

#include <algorithm>
#include <random>

#include "engine/eval/validator.h"
#include "kvstore/base/id_map.h"

namespace factord::engine {
namespace {

struct LeakSample {
  kvstore::Id IdOf(const Field& field, size_t row) const {
    if (field.part != Field::Part::kList) return inputs.ids(field.input())[row];
    const Bags& bags = inputs.bags(field.input());
    return bags.ids[bags.offsets[row]];
  }

  std::span<const Example> examples;
  Inputs inputs;
};

// Returns the squared error of giving each id its mean label, over that of giving all one mean.
double UnexplainedShare(const Field& field, const LeakSample& known, const LeakSample& judged) {
  kvstore::IdMap<std::pair<double, double>> sums;  // Of labels and of rows.
  double mean = 0;
  for (size_t row = 0; row < known.examples.size(); ++row) {
    auto& [labels, rows] = sums[known.IdOf(field, row)];
    labels += known.examples[row].label;
    ++rows;
    mean += known.examples[row].label / static_cast<double>(known.examples.size());
  }
  ErrorSums by_id;
  ErrorSums by_mean;
  for (size_t row = 0; row < judged.examples.size(); ++row) {
    const kvstore::Id id = judged.IdOf(field, row);
    auto found = sums.find(id);
    // Among few rows a bin may be unknown, and the next one up then stands in.
    const bool is_bin = field.part == Field::Part::kBin && !id.is_text();
    for (int step = 1; is_bin && found == sums.end() && step <= 8; ++step)
      found = sums.find(kvstore::Id(id.value() + step));
    by_id.Add(found == sums.end() ? mean : found->second.first / found->second.second,
              judged.examples[row].label);
    by_mean.Add(mean, judged.examples[row].label);
  }
  return by_id.squares / by_mean.squares;
}

}  // namespace

void MarkLeaks(const ColumnRows& rows, std::span<const Example> examples, bool two_classes,
               std::span<v1::ColumnReport> reports) {
  constexpr size_t kFewestRows = 20;
  constexpr size_t kMostRows = 32'768;
  if (examples.size() < kFewestRows) return;
  std::mt19937_64 random(0);
  std::vector<Example> some(std::min(examples.size(), kMostRows));
  std::sample(examples.begin(), examples.end(), some.begin(), some.size(), random);
  std::shuffle(some.begin(), some.end(), random);
  const auto sample_of = [&](std::span<const Example> half) {
    return LeakSample{half, rows.InputsOf(half)};
  };
  const LeakSample known = sample_of(std::span(some).first(some.size() / 2));
  const LeakSample judged = sample_of(std::span(some).subspan(some.size() / 2));
  for (const Field& field : rows.fields()) {
    if (UnexplainedShare(field, known, judged) < (two_classes ? 0.15 : 0.03))
      reports[field.column].set_gives_label_away(true);
  }
}

}  // namespace factord::engine
