// Which column of a table of items is which.

#ifndef FACTORD_TABULAR_CATALOGUE_H_
#define FACTORD_TABULAR_CATALOGUE_H_

#include <absl/status/statusor.h>

#include <array>
#include <optional>
#include <string_view>

#include "tabular/preview.h"

namespace factord::tabular {

enum ItemPart : size_t { kIdPart, kTitlePart, kTagsPart, kAvailablePart };

// The position of each part, from 0.
using ItemColumns = std::array<std::optional<size_t>, 4>;

// By well-known names. With no header, the columns are id, title and tags.
absl::StatusOr<ItemColumns> ChooseItemColumns(const Preview& table);

// Gives `part` the column that is best named for it, unless it has one, or that is taken.
void ChooseByName(const Fields& header, size_t part, ItemColumns& columns);

// Whether a row is a header that names an id and a detail.
bool NamesItemColumns(const Fields& row);

// Whether a header is that of availability or of a count of stock.
bool NamesStock(std::string_view header);

// From a word or a count. Nothing if the field is missing.
absl::StatusOr<std::optional<bool>> ParseAvailable(std::string_view field);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_CATALOGUE_H_
