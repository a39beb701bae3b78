// Ids, from the fields that spell them to the columns that carry them.

#ifndef FACTORD_CLI_READ_IDS_H_
#define FACTORD_CLI_READ_IDS_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvstore/base/id.h"

namespace factord::cli {

// Borrows `text`. Unless `exact`, an integer that was written as a float ("42.0", "4.2e+01") is
// that integer, and one that lost digits on the way ("1.23457E+15") is an error.
// python/factord/_ids.py does the same.
absl::StatusOr<kvstore::Id> ParseId(std::string_view text, bool exact);

// A shortcut past ParseId for the commonest ids: up to 18 digits, in canonical form. Else -1.
inline int64_t ShortInteger(std::string_view text) {
  if (text.empty() || text.size() > 18 || (text[0] == '0' && text.size() > 1)) return -1;
  int64_t value = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return -1;
    value = 10 * value + (c - '0');
  }
  return value;
}

// Owns a list of ids, with no allocation for each.
class IdColumn {
 public:
  void Add(kvstore::Id id) {
    if (all_ints() && !id.is_text()) return ints_.push_back(id.value());
    AddAsText(id);
  }

  size_t size() const { return ints_.size() + ends_.size(); }
  bool empty() const { return size() == 0; }

  // It lasts until the next Add.
  kvstore::Id operator[](size_t i) const {
    return all_ints() ? kvstore::Id(ints_[i]) : kvstore::Id(text(i));
  }

  // The ids are in one of the two forms: `ints` if all are integers, and else `text`.
  bool all_ints() const { return ends_.empty(); }
  std::span<const int64_t> ints() const { return ints_; }
  std::string_view text(size_t i) const {
    const size_t start = i == 0 ? 0 : ends_[i - 1];
    return std::string_view(text_).substr(start, ends_[i] - start);
  }

 private:
  void AddAsText(kvstore::Id id);

  std::vector<int64_t> ints_;
  std::string text_;
  std::vector<size_t> ends_;  // In text_.
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_IDS_H_
