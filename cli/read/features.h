#ifndef FACTORD_CLI_READ_FEATURES_H_
#define FACTORD_CLI_READ_FEATURES_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "cli/read/ids.h"
#include "cli/read/record_reader.h"
#include "tabular/events.h"

namespace factord::cli {

// The weighted features of one row or, with `sizes`, of several.
struct Features {
  // An error if the text can be no id.
  absl::Status Add(std::string_view id, float weight);
  void AddRow(const Features& row);

  IdColumn ids;
  std::vector<float> weights;
  std::vector<uint32_t> sizes;
};

// Turns a table's row into features: "user=ID" and "item=ID"; "COLUMN=VALUE" for a category,
// where "a|b" is two of half the weight; and "COLUMN", weighted by its number, for a quantity.
// An empty field gives none.
class FeatureColumns {
 public:
  // The lists hold header names or positions from 1. With no `categories`, a header's other
  // columns are all taken, but for times and indexes.
  static absl::StatusOr<FeatureColumns> Choose(const RecordReader& records,
                                               const tabular::EventColumns& columns,
                                               const Fields& categories, const Fields& quantities);

  // For a row that is only a user and an item.
  static FeatureColumns ForPairs();

  // `fields` is read for the categories and the quantities alone.
  absl::StatusOr<Features> FeaturesOf(kvstore::Id user, kvstore::Id item,
                                      FieldViews fields = {}) const;

  std::string Describe() const;

 private:
  enum class Use { kNone, kUser, kItem, kCategory, kQuantity };

  struct Column {
    Use use = Use::kNone;
    std::string name;
    tabular::DecimalMark mark = tabular::DecimalMark::kLikelyPoint;
  };

  static absl::Status AddField(const Column& column, std::string_view field, Features& features);

  std::vector<Column> columns_;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_FEATURES_H_
