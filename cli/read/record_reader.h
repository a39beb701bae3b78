#ifndef FACTORD_CLI_READ_RECORD_READER_H_
#define FACTORD_CLI_READ_RECORD_READER_H_

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/read/row_source.h"
#include "kvstore/base/id.h"

namespace factord::cli {

// Streams files and folders as rows of fields, whatever those mean, and keeps the account of bad
// rows. Errors name the file and the line.
class RecordReader {
 public:
  // An empty file is an error.
  static absl::StatusOr<RecordReader> Open(const ReadOptions& options, const Expected& expected);

  const ReadOptions& options() const { return options_; }
  const FileFacts& facts() const { return source_->facts(); }
  const std::string& name() const { return facts().name; }
  const tabular::Preview& preview() const { return facts().preview; }

  // Returns the preview's header, and then the keys that JSON Lines have brought since.
  const Fields& header() const { return source_->header(); }

  // Fails if some part lacks the column. Otherwise its rows have nulls there.
  absl::Status Require(size_t column) const;

  // The positions of --columns, and nothing for an empty entry.
  absl::StatusOr<std::vector<std::optional<size_t>>> GivenColumns() const;

  // That of the flags, or else what the column's first values show.
  tabular::DecimalMark MarkOf(size_t column) const;

  // Goes to the next row, and returns false at the end. If `holding_rows`, it also returns false
  // when a live writer has paused, or when originals have been held for long.
  absl::StatusOr<bool> Next(bool holding_rows);

  // At least the preview's width, or for libsvm the whole line. They last until Next.
  FieldViews fields() const { return row_.fields; }
  FieldKind kind(size_t column) const { return row_.kind(column); }
  std::span<const Original> originals() const { return row_.originals; }

  // The id in a column of the present row. `what` is for the error.
  absl::StatusOr<kvstore::Id> IdIn(size_t column, std::string_view what) const;

  // Whether that field is empty or, without --exact-ids, a word for "missing".
  bool LacksId(size_t column) const;

  // Says that a status is about the present row or, before Next, about the header.
  absl::Status AtRow(const absl::Status& status) const { return source_->AtRow(status); }

  // The present row is bad. That is the error to stop with, or OK if such rows are skipped.
  absl::Status Reject(const absl::Status& fault);
  size_t bad_rows() const { return bad_rows_; }

  // The present row is sound, but of no use. `cause` follows a count, as "with no user" does.
  void LeaveOut(std::string_view cause) { ++left_out_[cause]; }
  size_t rows_left_out(std::string_view cause) const;

  // Notices wait for Mention, so that a file that is refused gets only its error.
  void Note(std::string notice) { notices_.push_back(std::move(notice)); }
  void Mention(bool at_end);

  // The error for a file that has ended with no good row.
  absl::Status NoRows() const;

 private:
  RecordReader(std::unique_ptr<RowSource> source, ReadOptions options)
      : source_(std::move(source)), options_(std::move(options)), notices_(facts().notices) {}

  // Such as "3 with no user, 1 with no item".
  std::string CausesOfLeavingOut() const;

  std::unique_ptr<RowSource> source_;
  ReadOptions options_;
  Row row_;
  size_t rows_while_holding_ = 0;

  size_t bad_rows_ = 0;
  std::string first_fault_;
  std::vector<std::string> notices_;
  std::map<std::string_view, size_t> left_out_;  // By cause.
  bool end_noted_ = false;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_RECORD_READER_H_
