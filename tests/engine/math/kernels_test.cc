#include "engine/math/kernels.h"

#include <array>
#include <map>
#include <numeric>

#include "engine/math/algebra.h"
#include "engine/math/contenders.h"
#include "engine/math/row_solver.h"
#include "tests/support/testing.h"

namespace factord::engine {
namespace {

constexpr std::array<size_t, 7> kWidths = {1, 3, 8, 15, 17, 64, 101};

TEST(KernelsTest, RowDotsMatchTheirPlainTwin) {
  ForEachSimdTarget([] {
    for (const size_t width : kWidths) {
      for (const auto& [a_rows, b_rows] : {std::pair(3, 3), {1, 3}, {3, 1}}) {
        const Values a = RandomValues(a_rows * width, 1);
        const Values b = RandomValues(b_rows * width, 2);
        Values sums = {1, 2, 3};
        Values expected = sums;
        AddRowDots(width, a, b, sums);
        plain::AddRowDots(width, a, b, expected);
        EXPECT_THAT(sums, Near(expected, 1e-5)) << width;
      }
    }
  });
}

TEST(KernelsTest, ContendersMatchTheirPlainTwin) {
  constexpr size_t kItems = 3 * kBlockItems;
  constexpr size_t kQueries = 11;
  for (const size_t width : {2, 10, 64}) {
    std::vector<int8_t> codes;
    for (const float value : RandomValues(kItems * width, 1))
      codes.push_back(static_cast<int8_t>(value * 127));
    std::vector<int16_t> query_codes;
    for (const float value : RandomValues(kQueries * width, 2))
      query_codes.push_back(static_cast<int16_t>(value * 900));
    // Every sum is exact.
    Values scales(kItems, 0.5F);
    Values errors(kItems);
    std::iota(errors.begin(), errors.end(), 0.0F);
    const Values biases(errors.rbegin(), errors.rend());
    std::vector<CodedQuery> queries;
    for (size_t q = 0; q < kQueries; ++q)
      queries.push_back({&query_codes[q * width], 2, 4, 1000.0F * static_cast<float>(q)});
    const auto found_by = [&](decltype(&FindContenders) kernel) {
      std::vector<Contender> contenders;
      kernel({width, codes, scales, errors, biases}, queries, contenders);
      std::map<std::pair<uint32_t, uint32_t>, float> bounds;
      for (const auto& [query, item, bound] : contenders) bounds[{query, item}] = bound;
      return bounds;
    };
    const auto expected = found_by(plain::FindContenders);
    EXPECT_THAT(expected.size(), testing::AllOf(testing::Gt(100), testing::Lt(300)));
    ForEachSimdTarget([&] { EXPECT_EQ(found_by(FindContenders), expected) << width; });
  }
}

TEST(KernelsTest, RowsImproveAsByThePlainTwinAndReachTheExactSolution) {
  for (const size_t width : {16, 48, 64, 144}) {
    constexpr uint32_t kOthers = 23;
    const Values others = RandomValues(kOthers * width, 1);
    const Values diagonal(width, 0.5F);
    const Values spread(width, 1.0F / static_cast<float>(width));
    std::vector<RowTerm> terms;
    LeastSquares exact(width + 1);
    for (size_t i = 0; i <= width; ++i) exact.AddPenalty(i, i < width ? 3.5 : 2);
    for (uint32_t other = 0; other < kOthers; ++other) {
      terms.push_back({other, 1.0F + static_cast<float>(other % 3), static_cast<float>(other % 5)});
      Values row = Copy(std::span(others).subspan(other * width, width));
      row.push_back(1);
      exact.AddRow(row, terms.back().weight, terms.back().target);
    }
    const RowProblem problem{terms, 3, static_cast<float>(kOthers * width) / 1.5F};
    const auto improved_by = [&](decltype(&ImproveRows) kernel, int steps) {
      kvstore::Floats row(width + 1, 0.1F);
      kernel({width, {&problem, 1}, others, diagonal, spread, 2}, steps,
             std::span(row).first(width), std::span(row).last(1));
      return Copy(row);
    };
    const Values solution = Must(std::move(exact).Solve());
    ForEachSimdTarget([&] {
      EXPECT_THAT(improved_by(ImproveRows, 2), Near(improved_by(plain::ImproveRows, 2), 1e-4))
          << width;
      EXPECT_THAT(improved_by(ImproveRows, 40), Near(solution, 1e-3)) << width;
    });
  }
}

// The gradients at three scores, and then the sum of squares.
Values MfResults(decltype(&ScoreGradients) kernel, size_t width) {
  const std::vector<uint32_t> user_rows = {0, 1, 0};
  const std::vector<uint32_t> item_rows = {1, 1, 0};
  const Values records = RandomValues(6 * width + 6, 3);
  const std::span<const float> all(records);
  const MfSide users{user_rows, all, width + 1, all.subspan(1), 2};
  const MfSide items{item_rows, all.subspan(3), 3 * width, all.subspan(2), 3};
  Values results(4);
  results.back() = static_cast<float>(kernel(width, 0.5, Values{1, -2, 3}, users, items, results));
  return results;
}

TEST(KernelsTest, MfGradientsMatchTheirPlainTwin) {
  ForEachSimdTarget([] {
    for (const size_t width : kWidths) {
      EXPECT_THAT(MfResults(ScoreGradients, width),
                  Near(MfResults(plain::ScoreGradients, width), 1e-4))
          << width;
    }
  });
}

}  // namespace
}  // namespace factord::engine
