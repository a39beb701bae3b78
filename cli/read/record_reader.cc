#include "cli/read/record_reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cli/io/output.h"
#include "cli/read/ids.h"
#include "cli/read/joined_rows.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/words.h"

namespace factord::cli {

absl::StatusOr<RecordReader> RecordReader::Open(const ReadOptions& options,
                                                const Expected& expected) {
  ASSIGN_OR_RETURN(const std::vector<Part> parts, ListParts(options.paths));
  const bool is_one_file = parts.size() == 1 && parts[0].path == options.paths[0];
  ASSIGN_OR_RETURN(std::unique_ptr<RowSource> source,
                   is_one_file ? OpenFile(parts[0].path, options, expected)
                               : JoinedRows::Open(parts, options, expected));
  if (source == nullptr) {
    return InvalidArgument("{} is empty{}", NameOfFiles(options.paths),
                           options.skip_lines > 0 ? " below --skip-lines" : "");
  }
  RecordReader reader(std::move(source), options);
  const std::string folder = std::filesystem::path(parts[0].path).parent_path().filename();
  if (is_one_file && folder.find('=') != std::string::npos)
    reader.Note(fmt::format("taking no column from the folder {}; name the folder for that",
                            Quoted(folder)));
  return reader;
}

absl::Status RecordReader::Require(size_t column) const {
  const auto part = facts().lacking.find(column);
  if (part == facts().lacking.end()) return absl::OkStatus();
  return InvalidArgument("{} has no column {}, which other parts have", part->second,
                         preview().NameOf(column));
}

absl::StatusOr<bool> RecordReader::Next(bool holding_rows) {
  // One original keeps many rows in memory, even those that are bad or left out.
  constexpr size_t kMaxRowsWhileHolding = 16'384;
  rows_while_holding_ = holding_rows ? rows_while_holding_ + 1 : 0;
  if (options_.keeps_originals && rows_while_holding_ > kMaxRowsWhileHolding) return false;
  while (true) {
    ASSIGN_OR_RETURN(const bool more, source_->Next(options_.live && holding_rows, row_));
    if (!more || row_.fault.ok()) return more;
    RETURN_IF_ERROR(Reject(row_.fault));
  }
}

absl::StatusOr<kvstore::Id> RecordReader::IdIn(size_t column, std::string_view what) const {
  if (kind(column) >= FieldKind::kList) {
    return InvalidArgument("{} is a list, and a row has one id there", what);
  }
  if (const int64_t id = ShortInteger(row_.fields[column]); id >= 0) return kvstore::Id(id);
  return Within(what, ParseId(row_.fields[column], options_.exact_ids));
}

bool RecordReader::LacksId(size_t column) const {
  const std::string_view field = row_.fields[column];
  if (field.empty()) return true;
  return !absl::ascii_isdigit(field[0]) && !options_.exact_ids && tabular::IsMissing(field);
}

absl::StatusOr<std::vector<std::optional<size_t>>> RecordReader::GivenColumns() const {
  std::vector<std::optional<size_t>> columns;
  for (const std::string& name : options_.columns) {
    std::optional<size_t> column;
    if (!name.empty()) {
      ASSIGN_OR_RETURN(column, preview().Find("--columns", name));
      if (std::ranges::count(columns, column) > 0)
        return InvalidArgument("--columns has {} twice", preview().NameOf(*column));
    }
    columns.push_back(column);
  }
  return columns;
}

tabular::DecimalMark RecordReader::MarkOf(size_t column) const {
  if (options_.decimal_mark) return *options_.decimal_mark;
  const auto mark = tabular::MarkOf(preview().ValuesOf(column), facts().separator == ";");
  const bool has_numbers = facts().format != FileFormat::kTable;
  return has_numbers && mark == tabular::DecimalMark::kUnknown ? tabular::DecimalMark::kLikelyPoint
                                                               : mark;
}

absl::Status RecordReader::Reject(const absl::Status& fault) {
  if (!options_.skip_bad_rows) {
    return AtRow(InvalidArgument("{}; --skip-bad-rows leaves such rows out", MessageOf(fault)));
  }
  if (bad_rows_++ > 0) return absl::OkStatus();
  first_fault_ =
      MessageOf(source_->file_name() == name() ? Within(source_->Position(), fault) : AtRow(fault));
  return absl::OkStatus();
}

size_t RecordReader::rows_left_out(std::string_view cause) const {
  const auto found = left_out_.find(cause);
  return found == left_out_.end() ? 0 : found->second;
}

std::string RecordReader::CausesOfLeavingOut() const {
  std::string causes;
  for (const auto& [cause, rows] : left_out_)
    causes += fmt::format("{}{} {}", causes.empty() ? "" : ", ", Grouped(rows), cause);
  return causes;
}

void RecordReader::Mention(bool at_end) {
  if (at_end && !std::exchange(end_noted_, true)) {
    size_t left_out = 0;
    for (const auto& [cause, rows] : left_out_) left_out += rows;
    if (left_out > 0)
      Note(fmt::format("left out {} of {}: {}", Counted(left_out, "row"), name(),
                       CausesOfLeavingOut()));
    if (bad_rows_ > 0) {
      Note(fmt::format("skipped {} of {}; the first is {}", Counted(bad_rows_, "bad row"), name(),
                       first_fault_));
    }
  }
  if (options_.notify) std::ranges::for_each(notices_, options_.notify);
  notices_.clear();
}

absl::Status RecordReader::NoRows() const {
  if (!left_out_.empty())
    return InvalidArgument("no row of {} is left: it has {}", name(), CausesOfLeavingOut());
  if (bad_rows_ == 0) return InvalidArgument("{} has a header and no rows", name());
  return InvalidArgument("every row of {} is bad; the first is {}", name(), first_fault_);
}

}  // namespace factord::cli
