// Which column of a table of events is which.

#ifndef FACTORD_TABULAR_EVENTS_H_
#define FACTORD_TABULAR_EVENTS_H_

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tabular/preview.h"

namespace factord::tabular {

// Positions from 0.
struct EventColumns {
  size_t user = 0;
  size_t item = 0;
  std::optional<size_t> label;
  std::vector<size_t> time;  // Empty, or one column, or a date and then a time of day.

  bool guessed = false;            // The names left room for another choice.
  bool user_by_place = false;      // So a UserGuess should watch it.
  bool label_by_name = false;      // Its name says that it is one, whatever it holds.
  std::optional<size_t> no_label;  // In the label's place, but its values are none, or have gaps.
};

// By well-known names, and after them by the order. A guess is checked against the values.
absl::StatusOr<EventColumns> ChooseEventColumns(const Preview& table);

// From the positions of the user, the item and any label. Only the time is chosen.
absl::StatusOr<EventColumns> GivenEventColumns(const Preview& table,
                                               const std::vector<size_t>& given);

// Whether a row is a header that names both.
bool NamesUserAndItem(const Fields& row);

// Whether a header names the item, as "movieId" and "SKU" do.
bool NamesItem(std::string_view header);

// Whether a header names a time or an index, which says nothing about a row's label.
bool IsBookkeeping(std::string_view header);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_EVENTS_H_
