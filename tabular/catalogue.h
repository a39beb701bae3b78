// Column detection for a table of items.

#ifndef FACTORD_TABULAR_CATALOGUE_H_
#define FACTORD_TABULAR_CATALOGUE_H_

#include <absl/status/statusor.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tabular/preview.h"

namespace factord::tabular {

enum ItemPart : size_t { kIdPart, kTitlePart, kTagsPart, kAvailablePart };

// The position of each part, from 0.
using ItemColumns = std::array<std::optional<size_t>, 4>;

// Chooses the columns by well-known names. With no header, the columns are id, title and tags.
absl::StatusOr<ItemColumns> ChooseItemColumns(const Preview& table);

// Gives `part` the free column whose name fits it best, unless `part` already has a column.
void ChooseByName(const Fields& header, size_t part, ItemColumns& columns);

// Returns the further columns, whose values become tags of the form NAME=VALUE, each with that
// name: its header in lower case. A column of tags is one too if it is called more than that, such
// as "category". `header` may go on beyond the table's, as the keys of JSON Lines do.
std::map<size_t, std::string> AttributeColumns(const Preview& table, const Fields& header,
                                               const ItemColumns& columns);

// Returns whether a value of such a column is fit for a tag, which prose and links are not.
bool IsAttributeValue(std::string_view value);

// Returns whether a row is a header that names an id and a detail.
bool NamesItemColumns(const Fields& row);

// Returns whether a header names availability or a count of stock.
bool NamesStock(std::string_view header);

// Parses availability from a word or a count. Returns nullopt if the field is missing.
absl::StatusOr<std::optional<bool>> ParseAvailable(std::string_view field);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_CATALOGUE_H_
