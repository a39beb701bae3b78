#include "engine/data/split.h"

#include <algorithm>
#include <random>

namespace factord::engine {
namespace {

template <typename Visit>
void ForEachUser(std::span<const Example> pairs, const Visit& visit) {
  for (size_t begin = 0, end = 0; begin < pairs.size(); begin = end) {
    while (end < pairs.size() && pairs[end].first == pairs[begin].first) ++end;
    visit(pairs.subspan(begin, end - begin));
  }
}

}  // namespace

double MaxListsToValidate(size_t items) {
  return std::clamp(3e8 / static_cast<double>(items), 1000.0, 6000.0);
}

Split SplitForRating(std::span<const Example> rows, uint64_t seed) {
  constexpr size_t kMaxRows = 200'000;
  std::mt19937_64 random(seed);
  const size_t wanted = std::min(rows.size() / 10, kMaxRows);
  Split split;
  split.training.reserve(rows.size() - wanted);
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool held = random() % (rows.size() - i) < wanted - split.held_out.size();
    (held ? split.held_out : split.training).push_back(rows[i]);
  }
  return split;
}

Split SplitForRanking(std::span<const Example> pairs, size_t items, uint64_t seed) {
  constexpr double kShare = 0.2;
  const auto wanted = [&](std::span<const Example> own) {
    return own.size() == 1 ? 0 : kShare * static_cast<double>(own.size());
  };
  double users = 0;  // The expected number with a pair held out.
  ForEachUser(pairs, [&](std::span<const Example> own) { users += std::min(wanted(own), 1.0); });
  const double most_users = MaxListsToValidate(items);

  std::mt19937_64 random(seed);
  Split split;
  split.training.reserve(pairs.size());
  ForEachUser(pairs, [&](std::span<const Example> own) {
    const bool judged = UniformDraw(random()) * users < most_users;
    size_t left = judged ? static_cast<size_t>(wanted(own) + UniformDraw(random())) : 0;
    for (size_t i = 0; i < own.size(); ++i) {
      const bool held = left > 0 && random() % (own.size() - i) < left;
      (held ? split.held_out : split.training).push_back(own[i]);
      if (held) --left;
    }
  });
  return split;
}

}  // namespace factord::engine
