// The parsing of a list of tags in one field.

#ifndef FACTORD_TABULAR_TAGS_H_
#define FACTORD_TABULAR_TAGS_H_

#include <absl/status/statusor.h>

#include <span>
#include <string>
#include <string_view>

#include "tabular/preview.h"

namespace factord::tabular {

// Returns the separator of a column's tags: whichever of "|", ";" and "," most of its values have
// outside brackets, and at a tie the first. A space comes last, if the header has a type such as
// "token_seq".
std::string TagSeparatorOf(std::string_view header, std::span<const std::string_view> values);

// Splits a field at `separator`. It also accepts lists as programs write them: ['a', 'b'],
// ["a","b"], ['a' 'b'], ('a',), {a,b} and List(a, b).
absl::StatusOr<Fields> ParseTags(std::string_view field, const std::string& separator);

// Returns the error for a list of objects.
absl::Status TagsAreRecords();

// Returns whether a field that should be one id is a list of them.
bool IsListOfIds(std::string_view field);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_TAGS_H_
