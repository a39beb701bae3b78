// The matching of words in headers and fields, however they are spelled.

#ifndef FACTORD_TABULAR_WORDS_H_
#define FACTORD_TABULAR_WORDS_H_

#include <optional>
#include <string>
#include <string_view>

namespace factord::tabular {

// Returns `text` in lower case, without spaces and punctuation.
std::string PlainWord(std::string_view text);

// Returns a header without the type that may follow it, as in "user_id:token" or "user_id (int)".
std::string_view WithoutType(std::string_view header);

// Returns the form in which a header is compared with well-known names.
inline std::string PlainName(std::string_view header) { return PlainWord(WithoutType(header)); }

// Returns the index of `word` in the space-separated list `words`.
std::optional<size_t> PlaceAmong(std::string_view words, std::string_view word);

// Returns whether a field is empty, or a usual word for "missing" in any case, such as NULL or N/A.
bool IsMissing(std::string_view field);

// Returns whether a field says that its row sums the others.
bool IsTotal(std::string_view field);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_WORDS_H_
