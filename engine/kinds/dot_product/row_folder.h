#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_ROW_FOLDER_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_ROW_FOLDER_H_

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/data/statistics.h"
#include "engine/kinds/dot_product/dot_product.h"
#include "engine/kinds/dot_product/gram_cache.h"
#include "engine/kinds/dot_product/tables.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// The fold-in solver, which solves single rows of users, or of items, while the other side stays
// fixed. The problem is the one that the last Fit by ALS solved, or else a standard one. It borrows
// the view.
class RowFolder {
 public:
  // One observation of the row that is solved.
  struct Pair {
    kvstore::Id other;
    float label = 0;
    float count = 1;  // How many pairs it stands for, in a sample.
  };

  using Row = std::vector<float>;  // The weights, and then the bias.
  using Rows = std::map<kvstore::Id, Row>;

  // `mean` is what a rating is measured from. For neural_mf a user's row is a DotModel's query.
  // Any `items` are newer than the view, and are borrowed.
  static absl::StatusOr<RowFolder> ForUsers(const DotProduct& product,
                                            const kvstore::ReadView& view,
                                            const Statistics& statistics, float mean,
                                            const Rows* items = nullptr);

  // `users` are newer than the view, and are borrowed.
  static absl::StatusOr<RowFolder> ForItems(const DotProduct& product,
                                            const kvstore::ReadView& view,
                                            const Statistics& statistics, float mean,
                                            const Rows& users);

  // Returns the row that best fits `pairs`, which must be all of that row's pairs.
  absl::StatusOr<Row> Solve(std::span<const Pair> pairs) const;

  // Moves a row whose earlier pairs are unknown towards some new pairs.
  absl::StatusOr<Row> Nudge(Row row, std::span<const Pair> pairs) const;

 private:
  RowFolder(const DotProduct& product, const kvstore::ReadView& view, const Statistics& statistics,
            float mean);

  absl::Status SumGram(absl::StatusOr<const kvstore::Table*> others, GramCache& cache);

  // Returns the other side's Row for each pair, concatenated.
  absl::StatusOr<std::vector<float>> ReadOthers(std::span<const Pair> pairs) const;
  absl::StatusOr<Row> SolveFrom(const Row* start, std::span<const Pair> pairs) const;

  const kvstore::ReadView* view_;
  size_t width_;
  bool ranks_;
  bool neural_;
  bool fitted_;
  float mean_;
  v1::LabelSummary labels_;  // The history keeps outliers as they came, and this range clamps them.
  storage::v1::FoldIn problem_;
  storage::v1::Penalty penalty_;
  SideNames other_{};
  std::shared_ptr<const Gram> gram_;  // Only to rank.
  const Rows* newer_ = nullptr;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_ROW_FOLDER_H_
