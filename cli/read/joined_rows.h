#ifndef FACTORD_CLI_READ_JOINED_ROWS_H_
#define FACTORD_CLI_READ_JOINED_ROWS_H_

#include <memory>
#include <string>
#include <vector>

#include "cli/read/parts.h"
#include "cli/read/row_source.h"

namespace factord::cli {

// The rows of several files, as one table. Their columns are matched by name or, where a part has
// no header, by position. The keys of their folders are further columns.
class JoinedRows final : public RowSource {
 public:
  // It looks at the start of every part, and keeps only one open. Returns null if all are empty.
  static absl::StatusOr<std::unique_ptr<RowSource>> Open(const std::vector<Part>& parts,
                                                         const ReadOptions& options,
                                                         const Expected& expected);

  absl::StatusOr<bool> Next(bool may_pause, Row& row) override;
  const Fields& header() const override { return header_; }
  const std::string& file_name() const override { return file_ ? file_->file_name() : facts_.name; }
  std::string Position() const override { return file_ ? file_->Position() : ""; }

 private:
  // These make the facts. The first returns false if all parts are empty.
  absl::StatusOr<bool> LearnFromLargestPart();
  absl::Status JoinColumns();
  void AddKeyColumns();
  absl::Status JoinTypes(const FileFacts& part);

  // Makes the types hold what a part has besides its own columns: its folders' keys, and nulls.
  absl::Status WidenTypes(const Row& keys, std::span<const size_t> own_places);

  absl::Status CheckFits(const FileFacts& part) const;

  // Returns a row that has only the keys of the part's folders. It refers to the part.
  Row RowOfKeys(const Part& part) const;

  // Opens a part as file_, which stays null if the part is empty.
  absl::Status OpenPart(const Part& part);

  // Finds the places of file_'s new columns, and adds those to the header that it lacks.
  void PlaceColumns();

  std::vector<Part> parts_;
  ReadOptions options_;
  Expected expected_;
  FileFacts largest_;
  Fields header_;

  size_t next_part_ = 0;
  std::unique_ptr<RowSource> file_;
  std::vector<size_t> places_;  // In the table, of each of file_'s columns.
  Row own_row_;                 // As file_ gives it.
  Row row_of_keys_;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_JOINED_ROWS_H_
