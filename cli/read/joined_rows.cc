#include "cli/read/joined_rows.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <utility>

#include "cli/io/output.h"
#include "cli/parquet/module.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/values.h"

namespace factord::cli {
namespace {

// Returns the place of a name, or the header's size. Names that are taken are passed over, since a
// header may have one twice.
size_t PlaceOfName(const Fields& header, const std::string& name, std::span<const size_t> taken) {
  for (const bool exact : {true, false}) {
    for (size_t i = 0; i < header.size(); ++i) {
      if ((exact ? header[i] == name : tabular::SameName(header[i], name)) &&
          std::ranges::count(taken, i) == 0)
        return i;
    }
  }
  return header.size();
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowSource>> JoinedRows::Open(const std::vector<Part>& parts,
                                                            const ReadOptions& options,
                                                            const Expected& expected) {
  auto rows = std::make_unique<JoinedRows>();
  rows->parts_ = parts;
  rows->options_ = options;
  rows->expected_ = expected;
  ASSIGN_OR_RETURN(const bool has_rows, rows->LearnFromLargestPart());
  if (!has_rows) return nullptr;
  RETURN_IF_ERROR(rows->JoinColumns());
  return rows;
}

// A short part may not show whether its first row is a header, or what parts its fields.
absl::StatusOr<bool> JoinedRows::LearnFromLargestPart() {
  std::vector<Part> by_size = parts_;
  std::ranges::stable_sort(by_size, std::greater(), &Part::bytes);
  std::unique_ptr<RowSource> largest;
  for (auto part = by_size.begin(); largest == nullptr; ++part) {
    if (part == by_size.end()) return false;
    ASSIGN_OR_RETURN(largest, OpenFile(part->path, options_, expected_));
  }
  facts_ = largest_ = largest->facts();
  facts_.name = NameOfFiles(options_.paths);
  facts_.preview.rows.clear();
  header_ = largest_.preview.header;
  expected_.likely_separator = largest_.separator;
  expected_.likely_width = largest_.preview.width;
  expected_.names_columns = [this, names_columns = expected_.names_columns](const Fields& row) {
    const Fields& known = largest_.preview.header;
    const auto is_known = [&](const std::string& name) {
      return PlaceOfName(known, name, {}) < known.size();
    };
    return 2 * std::ranges::count_if(row, is_known) > std::ssize(row) || names_columns(row);
  };
  return true;
}

absl::Status JoinedRows::CheckFits(const FileFacts& part) const {
  if ((part.format == FileFormat::kLibsvm) != (largest_.format == FileFormat::kLibsvm))
    return InvalidArgument("only one of {} and {} is libsvm", part.name, largest_.name);
  if (!part.preview.header.empty() && largest_.preview.header.empty()) {
    return InvalidArgument("{} has a header, and {} has none; --header or --no-header settles that",
                           part.name, largest_.name);
  }
  if (part.preview.header.empty() && part.separator != largest_.separator) {
    return InvalidArgument(
        "{} has no header, and is not written as {} is; if it has no rows, move it away", part.name,
        largest_.name);
  }
  if (part.preview.header.empty() && part.preview.width != largest_.preview.width) {
    return InvalidArgument("{} has {} and no header, and {} has {}", part.name,
                           Counted(part.preview.width, "field"), largest_.name,
                           largest_.preview.width);
  }
  return absl::OkStatus();
}

absl::Status JoinedRows::OpenPart(const Part& part) {
  ASSIGN_OR_RETURN(file_, OpenFile(part.path, options_, expected_));
  if (file_ == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(CheckFits(file_->facts()));
  places_.resize(file_->header().empty() ? std::max<size_t>(largest_.preview.width, 1) : 0);
  std::iota(places_.begin(), places_.end(), 0);
  PlaceColumns();
  return absl::OkStatus();
}

void JoinedRows::PlaceColumns() {
  for (const Fields& names = file_->header(); places_.size() < names.size();) {
    const std::string& name = names[places_.size()];
    places_.push_back(PlaceOfName(header_, name, places_));
    if (places_.back() == header_.size()) header_.push_back(name);
  }
}

absl::Status JoinedRows::JoinTypes(const FileFacts& part) {
  const size_t known = facts_.types.size();
  facts_.types.resize(std::max(header_.size(), known));
  for (size_t column = 0; column < file_->header().size(); ++column) {
    const ParquetType own = part.types.empty() ? nullptr : part.types[column];
    ParquetType& joined = facts_.types[places_[column]];
    if (places_[column] >= known || own == nullptr) {
      joined = own;
    } else if (joined != nullptr) {
      ASSIGN_OR_RETURN(const ParquetModule* module, LoadParquet());
      joined = module->Join(joined, own);
    }
  }
  return absl::OkStatus();
}

absl::Status JoinedRows::WidenTypes(const Row& keys, std::span<const size_t> own_places) {
  for (size_t column = 0; column < facts_.types.size(); ++column) {
    ParquetType& type = facts_.types[column];
    if (type == nullptr) continue;
    ASSIGN_OR_RETURN(const ParquetModule* module, LoadParquet());
    if (!keys.fields[column].empty()) {
      type = module->WithKeys(type);
    } else if (std::ranges::count(own_places, column) == 0) {
      type = module->WithGaps(type);
    }
  }
  return absl::OkStatus();
}

absl::Status JoinedRows::JoinColumns() {
  struct Surveyed {
    Part part;
    bool has_optional_columns;
    std::vector<size_t> places;
    std::vector<Fields> first_rows;
  };
  std::vector<Surveyed> surveyed;
  size_t room = kPreviewRows;
  facts_.types.resize(header_.size());
  for (const Part& part : std::exchange(parts_, {})) {
    RETURN_IF_ERROR(OpenPart(part));
    if (file_ == nullptr) continue;
    const FileFacts& own = file_->facts();
    RETURN_IF_ERROR(JoinTypes(own));
    if (own.name != largest_.name)
      std::ranges::copy(own.notices, std::back_inserter(facts_.notices));
    const size_t rows = std::min(room, own.preview.rows.size());
    room -= rows;
    surveyed.push_back({part,
                        own.format == FileFormat::kJsonLines,
                        places_,
                        {own.preview.rows.begin(), own.preview.rows.begin() + rows}});
    parts_.push_back(part);
  }
  file_ = nullptr;
  AddKeyColumns();

  tabular::Preview& preview = facts_.preview;
  for (const Surveyed& each : surveyed) {
    Row row = RowOfKeys(each.part);
    RETURN_IF_ERROR(WidenTypes(row, each.places));
    for (const size_t place : each.places) row.kinds[place] = FieldKind::kScalar;
    for (size_t column = 0; column < preview.width && !each.has_optional_columns; ++column) {
      if (row.kinds[column] == FieldKind::kAbsent)
        facts_.lacking.try_emplace(column, Printable(each.part.path));
    }
    for (const Fields& fields : each.first_rows) {
      for (size_t i = 0; i < fields.size(); ++i) row.fields[each.places[i]] = fields[i];
      preview.rows.emplace_back(row.fields.begin(), row.fields.end());
    }
  }
  return absl::OkStatus();
}

void JoinedRows::AddKeyColumns() {
  const size_t in_files = header_.size();
  for (const Part& part : parts_) {
    for (const auto& [key, value] : part.keys) {
      if (PlaceOfName(header_, key, {}) == header_.size()) header_.push_back(key);
    }
  }
  if (in_files == 0 && !header_.empty()) {
    facts_.notices.push_back(
        fmt::format("passing over the folders' keys {} in {}, since its parts have no header",
                    QuotedList(std::exchange(header_, {})), facts_.name));
  }
  facts_.parts = parts_.size();
  facts_.types.resize(header_.size());
  facts_.preview.header = header_;
  facts_.preview.width = std::max(header_.size(), largest_.preview.width);
  facts_.preview.folder_keys = header_.size() - in_files;
}

Row JoinedRows::RowOfKeys(const Part& part) const {
  const size_t width = std::max<size_t>(facts_.preview.width, 1);
  Row row{std::vector<std::string_view>(width), std::vector(width, FieldKind::kAbsent)};
  for (const auto& [key, value] : part.keys) {
    const size_t place = PlaceOfName(facts_.preview.header, key, {});
    if (place == facts_.preview.header.size()) continue;
    row.fields[place] = value;
    row.kinds[place] = FieldKind::kScalar;
  }
  return row;
}

absl::StatusOr<bool> JoinedRows::Next(bool /*may_pause*/, Row& row) {
  while (true) {
    if (file_ != nullptr) {
      ASSIGN_OR_RETURN(const bool more, file_->Next(/*may_pause=*/false, own_row_));
      if (more) break;
    }
    if (next_part_ == parts_.size()) return false;
    row_of_keys_ = RowOfKeys(parts_[next_part_]);
    RETURN_IF_ERROR(OpenPart(parts_[next_part_++]));
  }
  row = row_of_keys_;
  row.fault = own_row_.fault;
  if (!row.fault.ok()) return true;
  PlaceColumns();
  row.fields.resize(std::max(row.fields.size(), header_.size()));
  row.kinds.resize(row.fields.size(), FieldKind::kAbsent);
  if (!own_row_.originals.empty()) row.originals.resize(row.fields.size());
  for (size_t i = 0; i < places_.size(); ++i) {
    // A folder's key stands in for a null.
    if (own_row_.kind(i) == FieldKind::kAbsent && !row.fields[places_[i]].empty()) continue;
    if (i < own_row_.originals.size()) row.originals[places_[i]] = std::move(own_row_.originals[i]);
    row.fields[places_[i]] = own_row_.fields[i];
    row.kinds[places_[i]] = own_row_.kind(i);
  }
  return true;
}

}  // namespace factord::cli
