#include "tabular/catalogue.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "status/errors.h"
#include "status/text.h"
#include "tabular/events.h"
#include "tabular/numbers.h"
#include "tabular/times.h"
#include "tabular/transforms.h"
#include "tabular/words.h"

namespace factord::tabular {
namespace {

// Ranks how well a header names a part; lower is better. Returns nullopt if it does not name it.
std::optional<size_t> RankAs(size_t part, std::string_view header) {
  constexpr std::array<std::string_view, 4> kNames = {
      "itemid item id sku",
      "title name itemtitle itemname movietitle booktitle producttitle productname",
      "tags genres categories tag genre category class",
      "available instock isavailable availability stock"};
  const std::string name = PlainName(header);
  const std::optional<size_t> place = PlaceAmong(kNames[part], name);
  if (place || part != kIdPart || !NamesItem(header)) return place;
  // These come after "id", since an "artist" or an "artist_id" may be a track's.
  return name.ends_with("id") ? 10 : 11;
}

bool HasDetails(const ItemColumns& columns) {
  return columns[kTitlePart] || columns[kTagsPart] || columns[kAvailablePart];
}

bool NamesAttribute(std::string_view header) {
  return PlaceAmong(
             "brand manufacturer vendor author artist colour color size material department type "
             "producttype description",
             PlainName(header))
      .has_value();
}

// Prices and times would give each item a tag of its own, which changes with every feed.
bool HasMeasurements(const Preview& table, size_t column) {
  const auto has_fraction = [](std::string_view text) {
    return CategoryOf(text).find_first_of(".,") != std::string::npos;
  };
  return table.Mostly(column, IsDate) ||
         (table.Mostly(column, IsNumber) &&
          std::ranges::any_of(table.ValuesOf(column), has_fraction));
}

ItemColumns ChooseByNames(const Fields& header) {
  ItemColumns columns;
  for (size_t part = 0; part < columns.size(); ++part) ChooseByName(header, part, columns);
  return columns;
}

}  // namespace

absl::StatusOr<ItemColumns> ChooseItemColumns(const Preview& table) {
  ItemColumns columns = ChooseByNames(table.header);
  if (table.header.empty()) {
    for (size_t part = 0; part < std::min<size_t>(table.width, 3); ++part) columns[part] = part;
  }
  // A shop's export may have no other title. A catalogue's description is prose.
  for (size_t column = 0; column < table.header.size() && !columns[kTitlePart]; ++column) {
    if (PlainName(table.header[column]) == "description" &&
        table.Mostly(column, [](std::string_view text) { return text.size() < 64; }))
      columns[kTitlePart] = column;
  }
  // Numbers alone are more likely a stock under an unknown name.
  const auto has_words = [&](const auto& attribute) {
    return !table.Mostly(attribute.first, IsNumber);
  };
  if (columns[kIdPart] &&
      (HasDetails(columns) ||
       std::ranges::any_of(AttributeColumns(table, table.header, columns), has_words)))
    return columns;
  return InvalidArgument("cannot tell {} among {}",
                         columns[kIdPart] ? "a title, tags or availability" : "the item's id",
                         QuotedList(table.header));
}

void ChooseByName(const Fields& header, size_t part, ItemColumns& columns) {
  if (columns[part]) return;
  size_t best = SIZE_MAX;
  for (size_t column = 0; column < header.size(); ++column) {
    const size_t rank = RankAs(part, header[column]).value_or(SIZE_MAX);
    if (rank >= best || std::ranges::count(columns, column) > 0) continue;
    best = rank;
    columns[part] = column;
  }
}

std::map<size_t, std::string> AttributeColumns(const Preview& table, const Fields& header,
                                               const ItemColumns& columns) {
  constexpr size_t kMaxAttributes = 64;
  std::map<size_t, std::string> attributes;
  for (size_t column = 0; column < header.size() && attributes.size() < kMaxAttributes; ++column) {
    const std::string plain = PlainName(header[column]);
    const bool is_taken = column == columns[kTagsPart] ? PlaceAmong("tag tags", plain).has_value()
                                                       : std::ranges::count(columns, column) > 0;
    const bool is_index = plain.empty() || plain.starts_with("unnamed");  // As pandas writes one.
    if (is_taken || is_index || NamesStock(header[column]) || !IsAttributeValue(header[column]) ||
        header[column].find('=') != std::string::npos ||
        (column < table.width && HasMeasurements(table, column)))
      continue;
    attributes[column] = absl::AsciiStrToLower(std::string(WithoutType(header[column])));
    absl::StripAsciiWhitespace(&attributes[column]);
  }
  return attributes;
}

bool IsAttributeValue(std::string_view value) {
  constexpr size_t kMaxBytes = 120;
  return value.size() <= kMaxBytes && value.find("://") == std::string_view::npos && IsUtf8(value);
}

bool NamesItemColumns(const Fields& row) {
  const ItemColumns columns = ChooseByNames(row);
  return columns[kIdPart] && (HasDetails(columns) || std::ranges::any_of(row, NamesAttribute)) &&
         std::ranges::none_of(row, IsNumber);
}

bool NamesStock(std::string_view header) {
  return RankAs(kAvailablePart, header) || PlaceAmong("quantity qty inventory", PlainName(header));
}

absl::StatusOr<std::optional<bool>> ParseAvailable(std::string_view field) {
  if (IsMissing(field)) return std::nullopt;
  if (const auto stock = ParseFinite("", field, DecimalMark::kPoint); stock.ok()) return *stock > 0;
  const std::string word = PlainWord(field);
  if (PlaceAmong("t yes y available instock", word)) return true;
  if (PlaceAmong("f no n unavailable outofstock soldout", word)) return false;
  return InvalidArgument("the availability {} is not true, false, yes, no or a count",
                         Quoted(field));
}

}  // namespace factord::tabular
