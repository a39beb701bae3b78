// Checks of a guess about a table's columns against its values.

#ifndef FACTORD_TABULAR_GUESSES_H_
#define FACTORD_TABULAR_GUESSES_H_

#include <absl/status/status.h>

#include <set>
#include <string>
#include <string_view>

#include "tabular/preview.h"

namespace factord::tabular {

// Fails if each user has one row, and the later columns all hold the same sort of values. Such a
// table has a column for each item, or lists a user's items in each row.
absl::Status CheckOneEventARow(const Preview& table, size_t user);

// Fails if a table with no header has rows of many lengths, padded with empty fields.
absl::Status CheckNoBaskets(const Preview& table);

// Fails if a column that was taken for ids by its position holds times or fractions, or is mostly
// empty. The error names the ids as `what`.
absl::Status CheckHoldsIds(const Preview& table, size_t column, std::string_view what);

// Checks a column that was taken for the user by its position. A file that is sorted by user begins
// with few users, so only all its rows can show that the guess is wrong.
class UserGuess {
 public:
  UserGuess(const Preview& table, size_t column);

  // Returns whether no further value can disprove the guess.
  bool is_confirmed() const { return distinct_.size() > 2 && !may_count_; }

  void Add(std::string_view value);

  // Fails if the column has only two values, as a label does, or numbers the rows in any order. If
  // `more` rows follow, two values fail only if they alternate, since they may be the first of many
  // users.
  absl::Status Check(bool more = false) const;

 private:
  std::string name_;
  size_t rows_ = 0;
  std::set<std::string, std::less<>> distinct_;  // The first thousand.
  bool may_count_;                               // Each is a number, and none is known to repeat.
  size_t rises_ = 0;                             // How many are above the one before.
  double largest_ = 0;
  double last_number_ = 0;
  std::string last_;
  size_t runs_ = 0;
};

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_GUESSES_H_
