#ifndef FACTORD_CLI_READ_TEXT_ROWS_H_
#define FACTORD_CLI_READ_TEXT_ROWS_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/read/json_lines.h"
#include "cli/read/line_reader.h"
#include "cli/read/row_source.h"

namespace factord::cli {

// The rows of a text file: a table, JSON Lines or libsvm. It learns the layout from the first
// lines.
class TextRows final : public RowSource {
 public:
  // `head` is what has been read of the bytes. Returns null if the file is empty.
  static absl::StatusOr<std::unique_ptr<RowSource>> Open(ByteReader bytes, std::string head,
                                                         const ReadOptions& options,
                                                         const Expected& expected);

  explicit TextRows(LineReader lines) : lines_(std::move(lines)) {}

  absl::StatusOr<bool> Next(bool may_pause, Row& row) override;
  const Fields& header() const override { return json_ ? json_->keys() : facts_.preview.header; }
  std::string Position() const override;

 private:
  absl::StatusOr<std::vector<std::string>> ReadFirstLines(const ReadOptions& options);

  // Returns how many of the first lines lie above the rows.
  absl::StatusOr<size_t> LearnLayout(std::span<const std::string> first, ReadOptions options,
                                     const Expected& expected);
  absl::Status LearnKeys(std::span<const std::string> first, bool keeps_originals);

  absl::StatusOr<std::optional<std::string_view>> NextLine(int patience);

  // Cuts a row whose quotes may span lines. Any that it does not take are read again.
  Split CutOpenRow(std::string_view line, std::vector<std::string_view>& fields);
  absl::Status CheckRow(Split split, FieldViews fields) const;

  LineReader lines_;
  Splitter splitter_;
  std::unique_ptr<JsonLines> json_;
  std::deque<std::string> unread_;  // Taken from lines_, and yet to come from NextLine.
  std::string reread_line_;
  size_t row_line_ = 0;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_TEXT_ROWS_H_
