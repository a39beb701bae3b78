// The words of headers and fields, however they are spelled.

#ifndef FACTORD_TABULAR_WORDS_H_
#define FACTORD_TABULAR_WORDS_H_

#include <optional>
#include <string>
#include <string_view>

namespace factord::tabular {

// In lower case, without spaces and punctuation.
std::string PlainWord(std::string_view text);

// A header without the type that may follow it, as in "user_id:token" or "user_id (int)".
std::string_view WithoutType(std::string_view header);

// What a header is matched by.
inline std::string PlainName(std::string_view header) { return PlainWord(WithoutType(header)); }

// The place of `word` among `words`, which spaces part.
std::optional<size_t> PlaceAmong(std::string_view words, std::string_view word);

// Whether a field is empty, or a usual word for "missing" in any case, such as NULL or N/A.
bool IsMissing(std::string_view field);

// Whether a field says that its row sums the others.
bool IsTotal(std::string_view field);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_WORDS_H_
