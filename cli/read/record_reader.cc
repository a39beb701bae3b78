#include "cli/read/record_reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "cli/io/output.h"
#include "cli/read/ids.h"
#include "cli/read/libsvm.h"
#include "cli/read/separator.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/words.h"

namespace factord::cli {
namespace {

constexpr size_t kFirstLines = 250;
constexpr size_t kFirstBytes = 256 << 10;
constexpr int kLivePatience = 200;  // Milliseconds.

// In libsvm and JSON Lines. A table's id may begin so.
bool IsCommentLine(std::string_view line) {
  return IsLibsvmComment(line) || line.starts_with("//");
}

}  // namespace

absl::StatusOr<RecordReader> RecordReader::Open(const ReadOptions& options,
                                                const NamesColumns& names_columns,
                                                bool may_be_libsvm) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(options.path, options.encoding));
  RecordReader reader(std::move(lines), options);
  ASSIGN_OR_RETURN(std::vector<std::string> first, reader.ReadFirstLines());
  const auto text = std::ranges::find_if_not(first, IsCommentLine);
  const bool detect = options.separator.empty() && text != first.end();
  if (detect && may_be_libsvm && options.columns.empty() && LooksLikeLibsvm(*text)) {
    reader.format_ = TextFormat::kLibsvm;
  } else if (detect && LooksLikeJsonLines(*text)) {
    RETURN_IF_ERROR(reader.LearnKeys(first));
  } else if (detect && LooksLikeJsonDocument(*text)) {
    return InvalidArgument(
        "{} is JSON, but not one object on each line; `jq -c '.[]'` makes those of a list",
        reader.name());
  } else {
    RETURN_IF_ERROR(reader.LearnLayout(first, names_columns));
  }
  std::ranges::move(std::span(first).subspan(reader.layout_.first_line),
                    std::back_inserter(reader.unread_));
  return reader;
}

absl::StatusOr<std::vector<std::string>> RecordReader::ReadFirstLines() {
  std::vector<std::string> first;
  int patience = kWaitForever;
  for (size_t bytes = 0; first.size() < kFirstLines && (bytes < kFirstBytes || first.size() < 2);) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines_.Next(patience));
    if (!line) break;
    if (lines_.line_number() <= options_.skip_lines) continue;
    if (first.empty() && IsBlankRow(*line)) continue;
    if (first.empty()) row_line_ = lines_.line_number();
    if (options_.live && !IsCommentLine(*line)) patience = kLivePatience;
    bytes += first.emplace_back(*line).size();
  }
  if (first.empty()) {
    return InvalidArgument("{} is empty{}", name(),
                           options_.skip_lines > 0 ? " below --skip-lines" : "");
  }
  if (first[0].find('\0') != std::string::npos) {
    return AtRow(InvalidArgument(
        "it has a NUL byte, so it is no text, or not {}; name the file's encoding, such as "
        "--encoding utf-16le or --encoding windows-1252",
        Printable(lines_.encoding())));
  }
  return first;
}

absl::Status RecordReader::LearnLayout(std::span<const std::string> first,
                                       const NamesColumns& names_columns) {
  absl::StatusOr<Layout> layout = FindLayout(first, options_, names_columns);
  RETURN_IF_ERROR(AtRow(layout.status()));
  layout_ = *std::move(layout);
  splitter_ = Splitter(layout_.separator);
  if (!layout_.table.header.empty()) row_line_ += layout_.first_line - 1;
  if (layout_.title_lines > 0) {
    Note(fmt::format("passing over {} above the table in {}", Counted(layout_.title_lines, "line"),
                     name()));
  }
  if (layout_.may_be_header) {
    Note(fmt::format("taking the first row of {} as data; --header or --no-header settles that",
                     name()));
  }
  return absl::OkStatus();
}

absl::Status RecordReader::LearnKeys(std::span<const std::string> first) {
  format_ = TextFormat::kJsonLines;
  json_ = std::make_unique<JsonLines>();
  absl::Status first_fault;
  for (const std::string& line : first) {
    const absl::Status status = json_->Parse(line, fields_);
    if (status.ok()) layout_.table.rows.emplace_back(fields_.begin(), fields_.end());
    first_fault.Update(status);
  }
  if (layout_.table.rows.empty()) return AtRow(first_fault);
  layout_.table.header = json_->keys();
  layout_.table.width = layout_.table.header.size();
  for (Fields& row : layout_.table.rows) row.resize(layout_.table.width);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string_view>> RecordReader::NextLine(int patience) {
  if (unread_.empty()) return lines_.Next(patience);
  reread_line_ = std::move(unread_.front());
  unread_.pop_front();
  return reread_line_;
}

absl::StatusOr<bool> RecordReader::Next(bool holding_rows) {
  const int patience = options_.live && holding_rows ? 0 : kWaitForever;
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, NextLine(patience));
    if (!line) return false;
    row_line_ = lines_.line_number() - unread_.size();
    if (IsBlankRow(*line) || (format_ != TextFormat::kTable && IsCommentLine(*line))) continue;
    absl::Status status;
    if (format_ == TextFormat::kTable) {
      Split split = splitter_.Cut(*line, fields_);
      if (split == Split::kOpenQuote) split = CutOpenRow(*line);
      // Files that were joined repeat their header.
      if (split == Split::kWhole && std::ranges::equal(fields_, layout_.table.header)) continue;
      if (split == Split::kWhole && fields_.size() == layout_.table.width) return true;
      status = CheckRow(split);
    } else if (json_) {
      status = json_->Parse(*line, fields_);
    } else {
      fields_ = {*line};
    }
    if (status.ok()) return true;
    RETURN_IF_ERROR(Reject(status));
  }
}

Split RecordReader::CutOpenRow(std::string_view line) {
  const auto below = [this](size_t n) -> const std::string* {
    if (n == unread_.size()) {
      // An error is final, so it comes again in its turn.
      const std::optional<std::string_view> next = lines_.Next().value_or(std::nullopt);
      if (!next) return nullptr;
      unread_.emplace_back(*next);
    }
    return &unread_[n];
  };
  const std::optional<size_t> more = splitter_.CutOpenRow(line, below, fields_);
  if (!more || !CheckRow(Split::kWhole).ok()) {
    fields_.clear();
    return Split::kOpenQuote;
  }
  unread_.erase(unread_.begin(), unread_.begin() + *more);
  return Split::kWhole;
}

absl::Status RecordReader::CheckRow(Split split) const {
  if (split == Split::kOpenQuote) return InvalidArgument("a quote is opened and never closed");
  if (split == Split::kStrayText) {
    return InvalidArgument("text follows the closing quote of field {}", fields_.size());
  }
  if (fields_.size() >= layout_.table.width &&
      std::ranges::all_of(fields().subspan(layout_.table.width), &std::string_view::empty)) {
    return absl::OkStatus();
  }
  return InvalidArgument("it has {}, and {} {} (split by {})", Counted(fields_.size(), "field"),
                         layout_.table.header.empty() ? "other rows have" : "the header has",
                         layout_.table.width, Printable(NameOfSeparator(layout_.separator)));
}

absl::StatusOr<kvstore::Id> RecordReader::IdIn(size_t column, std::string_view what) const {
  if (json_ && json_->kind(column) >= JsonLines::Kind::kList) {
    return InvalidArgument("{} is a list, and a row has one id there", what);
  }
  if (const int64_t id = ShortInteger(fields_[column]); id >= 0) return kvstore::Id(id);
  return Within(what, ParseId(fields_[column], options_.exact_ids));
}

bool RecordReader::LacksId(size_t column) const {
  const std::string_view field = fields_[column];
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
  const auto mark = tabular::MarkOf(preview().ValuesOf(column), layout_.separator == ";");
  return json_ && mark == tabular::DecimalMark::kUnknown ? tabular::DecimalMark::kLikelyPoint
                                                         : mark;
}

absl::Status RecordReader::AtRow(const absl::Status& status) const {
  if (status.ok()) return status;
  return Within(fmt::format("{}, line {}", name(), row_line_), status);
}

absl::Status RecordReader::Reject(const absl::Status& fault) {
  if (!options_.skip_bad_rows) {
    return AtRow(InvalidArgument("{}; --skip-bad-rows leaves such rows out", MessageOf(fault)));
  }
  if (bad_rows_++ == 0) first_fault_ = fmt::format("line {}: {}", row_line_, MessageOf(fault));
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
