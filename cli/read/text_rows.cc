#include "cli/read/text_rows.h"

#include <algorithm>
#include <iterator>

#include "cli/io/output.h"
#include "cli/read/libsvm.h"
#include "cli/read/separator.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr size_t kFirstBytes = 256 << 10;
constexpr int kLivePatience = 200;  // Milliseconds.

// In libsvm and JSON Lines. A table's id may begin so.
bool IsCommentLine(std::string_view line) {
  return IsLibsvmComment(line) || line.starts_with("//");
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowSource>> TextRows::Open(ByteReader bytes, std::string head,
                                                          const ReadOptions& options,
                                                          const Expected& expected) {
  FileFacts facts{.name = bytes.name(), .compression = bytes.compression()};
  ASSIGN_OR_RETURN(LineReader lines,
                   LineReader::Open(std::move(bytes), std::move(head), options.encoding));
  facts.encoding = lines.encoding();
  auto rows = std::make_unique<TextRows>(std::move(lines));
  rows->facts_ = std::move(facts);
  ASSIGN_OR_RETURN(std::vector<std::string> first, rows->ReadFirstLines(options));
  if (first.empty()) return nullptr;

  const auto text = std::ranges::find_if_not(first, IsCommentLine);
  const bool detect = options.separator.empty() && text != first.end();
  size_t above = 0;
  if (detect && expected.may_be_libsvm && options.columns.empty() && LooksLikeLibsvm(*text)) {
    rows->facts_.format = FileFormat::kLibsvm;
  } else if (detect && LooksLikeJsonLines(*text)) {
    RETURN_IF_ERROR(rows->LearnKeys(first, options.keeps_originals));
  } else if (detect && LooksLikeJsonDocument(*text)) {
    return InvalidArgument(
        "{} is JSON, but not one object on each line; `jq -c '.[]'` makes those of a list",
        rows->file_name());
  } else {
    ASSIGN_OR_RETURN(above, rows->LearnLayout(first, options, expected));
  }
  std::ranges::move(std::span(first).subspan(above), std::back_inserter(rows->unread_));
  return rows;
}

absl::StatusOr<std::vector<std::string>> TextRows::ReadFirstLines(const ReadOptions& options) {
  std::vector<std::string> first;
  int patience = kWaitForever;
  for (size_t bytes = 0;
       first.size() < kPreviewRows && (bytes < kFirstBytes || first.size() < 2);) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines_.Next(patience));
    if (!line) break;
    if (lines_.line_number() <= options.skip_lines) continue;
    if (first.empty() && IsBlankRow(*line)) continue;
    if (first.empty()) row_line_ = lines_.line_number();
    if (options.live && !IsCommentLine(*line)) patience = kLivePatience;
    bytes += first.emplace_back(*line).size();
  }
  if (!first.empty() && first[0].find('\0') != std::string::npos) {
    return AtRow(InvalidArgument(
        "it has a NUL byte, so it is no text, or not {}; name the file's encoding, such as "
        "--encoding utf-16le or --encoding windows-1252",
        Printable(lines_.encoding())));
  }
  return first;
}

absl::StatusOr<size_t> TextRows::LearnLayout(std::span<const std::string> first,
                                             ReadOptions options, const Expected& expected) {
  const bool has_hint = options.separator.empty() && !expected.likely_separator.empty();
  if (has_hint) options.separator = expected.likely_separator;
  absl::StatusOr<Layout> layout = FindLayout(first, options, expected.names_columns);
  if (has_hint && (!layout.ok() || layout->table.width != expected.likely_width)) {
    options.separator.clear();
    layout = FindLayout(first, options, expected.names_columns);
  }
  RETURN_IF_ERROR(AtRow(layout.status()));
  facts_.preview = std::move(layout->table);
  facts_.separator = layout->separator;
  splitter_ = Splitter(layout->separator);
  if (!facts_.preview.header.empty()) row_line_ += layout->first_line - 1;
  if (layout->title_lines > 0) {
    facts_.notices.push_back(fmt::format("passing over {} above the table in {}",
                                         Counted(layout->title_lines, "line"), facts_.name));
  }
  if (layout->may_be_header && expected.likely_separator.empty()) {
    facts_.notices.push_back(fmt::format(
        "taking the first row of {} as data; --header or --no-header settles that", facts_.name));
  }
  return layout->first_line;
}

absl::Status TextRows::LearnKeys(std::span<const std::string> first, bool keeps_originals) {
  facts_.format = FileFormat::kJsonLines;
  json_ = std::make_unique<JsonLines>(keeps_originals);
  absl::Status first_fault;
  Row row;
  for (const std::string& line : first) {
    const absl::Status status = json_->Parse(line, row);
    if (status.ok()) facts_.preview.rows.emplace_back(row.fields.begin(), row.fields.end());
    first_fault.Update(status);
  }
  if (facts_.preview.rows.empty()) return AtRow(first_fault);
  facts_.preview.header = json_->keys();
  facts_.preview.width = facts_.preview.header.size();
  for (Fields& fields : facts_.preview.rows) fields.resize(facts_.preview.width);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string_view>> TextRows::NextLine(int patience) {
  if (unread_.empty()) return lines_.Next(patience);
  reread_line_ = std::move(unread_.front());
  unread_.pop_front();
  return reread_line_;
}

absl::StatusOr<bool> TextRows::Next(bool may_pause, Row& row) {
  const bool is_table = facts_.format == FileFormat::kTable;
  row.fault = absl::OkStatus();
  row.kinds.clear();
  row.originals.clear();
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line,
                     NextLine(may_pause ? 0 : kWaitForever));
    if (!line) return false;
    row_line_ = lines_.line_number() - unread_.size();
    if (IsBlankRow(*line) || (!is_table && IsCommentLine(*line))) continue;
    if (is_table) {
      Split split = splitter_.Cut(*line, row.fields);
      if (split == Split::kOpenQuote) split = CutOpenRow(*line, row.fields);
      // Files that were joined repeat their header.
      if (split == Split::kWhole && std::ranges::equal(row.fields, facts_.preview.header)) continue;
      if (split != Split::kWhole || row.fields.size() != facts_.preview.width)
        row.fault = CheckRow(split, row.fields);
    } else if (json_) {
      row.fault = json_->Parse(*line, row);
    } else {
      row.fields = {*line};
    }
    return true;
  }
}

std::string TextRows::Position() const { return fmt::format("line {}", row_line_); }

Split TextRows::CutOpenRow(std::string_view line, std::vector<std::string_view>& fields) {
  const auto below = [this](size_t n) -> const std::string* {
    if (n == unread_.size()) {
      // An error is final, so it comes again in its turn.
      const std::optional<std::string_view> next = lines_.Next().value_or(std::nullopt);
      if (!next) return nullptr;
      unread_.emplace_back(*next);
    }
    return &unread_[n];
  };
  const std::optional<size_t> more = splitter_.CutOpenRow(line, below, fields);
  if (!more || !CheckRow(Split::kWhole, fields).ok()) {
    fields.clear();
    return Split::kOpenQuote;
  }
  unread_.erase(unread_.begin(), unread_.begin() + *more);
  return Split::kWhole;
}

absl::Status TextRows::CheckRow(Split split, FieldViews fields) const {
  if (split == Split::kOpenQuote) return InvalidArgument("a quote is opened and never closed");
  if (split == Split::kStrayText) {
    return InvalidArgument("text follows the closing quote of field {}", fields.size());
  }
  if (fields.size() >= facts_.preview.width &&
      std::ranges::all_of(fields.subspan(facts_.preview.width), &std::string_view::empty)) {
    return absl::OkStatus();
  }
  return InvalidArgument("it has {}, and {} {} (split by {})", Counted(fields.size(), "field"),
                         facts_.preview.header.empty() ? "other rows have" : "the header has",
                         facts_.preview.width, Printable(NameOfSeparator(facts_.separator)));
}

}  // namespace factord::cli
