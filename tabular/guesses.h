// Checks a guess about a table's columns against its values.

#ifndef FACTORD_TABULAR_GUESSES_H_
#define FACTORD_TABULAR_GUESSES_H_

#include <absl/status/status.h>

#include <set>
#include <string>
#include <string_view>

#include "tabular/preview.h"

namespace factord::tabular {

// An error if each user has one row, and the further columns all hold the same sort of values. Then
// there is one for each item, or each row lists a user's items.
absl::Status CheckOneEventARow(const Preview& table, size_t user);

// An error if a table with no header has rows of many lengths, which empty fields pad.
absl::Status CheckNoBaskets(const Preview& table);

// An error if a column that was taken for ids by its place holds times, fractions or little at all.
// `what` is for the error.
absl::Status CheckHoldsIds(const Preview& table, size_t column, std::string_view what);

// Watches a column that was taken for the user by its place. A file that is sorted by user begins
// with few of them, so only all its rows can show that the guess is wrong.
class UserGuess {
 public:
  UserGuess(const Preview& table, size_t column);

  // Whether no further value can speak against it.
  bool is_confirmed() const { return distinct_.size() > 2 && !may_count_; }

  void Add(std::string_view value);

  // An error if the values are two, as a label's are, or count the rows in any order. If `more` are
  // to come, two values have to take turns, since they may be the first of many users.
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
