#ifndef FACTORD_CLI_READ_ROW_READER_H_
#define FACTORD_CLI_READ_ROW_READER_H_

#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/read/batch.h"
#include "cli/read/features.h"
#include "cli/read/latest_ratings.h"
#include "cli/read/read_options.h"
#include "cli/read/record_reader.h"
#include "cli/read/time_column.h"
#include "tabular/events.h"
#include "tabular/guesses.h"

namespace factord::cli {

// Why rows are left out.
inline constexpr std::string_view kNoUser = "with no user";
inline constexpr std::string_view kNoItem = "with no item";
inline constexpr std::string_view kTotals = "of totals";

// Streams the (user, item, label) rows of a table, or the rows of a libsvm file.
// Errors name the file and the line.
class RowReader {
 public:
  // An empty file is an error.
  static absl::StatusOr<RowReader> Open(const ReadOptions& options);

  const RecordReader& records() const { return records_; }
  const std::string& name() const { return records_.name(); }
  bool is_libsvm() const { return records_.facts().format == FileFormat::kLibsvm; }
  const tabular::EventColumns& columns() const { return columns_; }

  // Such as `user "customer", item "sku" and no label`. It names the time and the event's type
  // too, once they are in use.
  std::string DescribeColumns() const;

  bool has_labels() const { return is_libsvm() || columns_.label; }

  // Fails if there are no labels. Numbers that were guessed to be events' types become labels.
  absl::Status RequireLabels();

  // From here on, rows have the times and the types that the file has. A bad one makes a bad row.
  void UseEvents();

  // From here on, a row is left out if a row above it has the same pair and a later time.
  void KeepLatestRatings();

  // From here on, labels are read only for --min-label. `on_row` is called at each row that is not
  // bad, with whether a batch has it.
  void ReadToScore(std::function<absl::Status(bool)> on_row) {
    if (!options().min_label) columns_.label.reset();
    user_guess_.reset();
    on_row_ = std::move(on_row);
  }

  // Whether its options name columns of features.
  bool chooses_features() const {
    return !options().categories.empty() || !options().quantities.empty();
  }

  // From here on a table's rows have features too, as a libsvm file's always do. The lists
  // stand in for options that name no columns.
  absl::Status UseFeatures(const Fields& categories = {}, const Fields& quantities = {});

  bool has_features() const { return is_libsvm() || feature_columns_; }

  // What UseFeatures took from a table besides the user and the item. Empty if nothing.
  std::string DescribeFeatures() const {
    return feature_columns_ ? feature_columns_->Describe() : "";
  }

  // Up to `most` rows, and none only at the end. Reaching the end without any row is an error.
  absl::StatusOr<Batch> Next(size_t most);

  // Next, until the end or an error.
  absl::Status ForEachBatch(size_t most, const std::function<absl::Status(const Batch&)>& visit);

 private:
  explicit RowReader(RecordReader records) : records_(std::move(records)) {}

  const ReadOptions& options() const { return records_.options(); }

  absl::StatusOr<tabular::GivenColumns> FindGivenColumns() const;
  absl::Status ChooseColumns();
  std::string WhyNoLabel() const;
  void NoteRefusedTime();
  absl::Status RequireColumnsInUse() const;

  absl::Status Fill(Batch& batch, size_t most);
  absl::Status AddEvent(FieldViews fields, double time, Batch& batch);
  absl::Status AddRow(FieldViews fields, Batch& batch);
  absl::Status AddLibsvmRow(std::string_view line, Batch& batch);

  // Tidies a type as an id. The result is empty if the type is missing.
  absl::StatusOr<std::string> EventType(std::string_view text) const;

  // Whether a row with this label is wanted. Counts it if not.
  bool Keeps(float label);

  RecordReader records_;
  tabular::EventColumns columns_;
  tabular::DecimalMark mark_ = tabular::DecimalMark::kLikelyPoint;
  std::optional<tabular::UserGuess> user_guess_;  // Until it is confirmed.
  std::optional<LatestRatings> latest_ratings_;
  std::optional<TimeColumn> times_;
  std::optional<size_t> event_column_;  // After UseEvents.
  std::optional<FeatureColumns> feature_columns_;
  std::function<absl::Status(bool)> on_row_;
  absl::Status fault_;  // Reported once the rows before it have been.
  bool any_rows_ = false;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_ROW_READER_H_
