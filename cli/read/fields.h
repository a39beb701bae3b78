// The splitting of a line of separated text into its fields.

#ifndef FACTORD_CLI_READ_FIELDS_H_
#define FACTORD_CLI_READ_FIELDS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/io/row.h"
#include "tabular/preview.h"

namespace factord::cli {

using tabular::Fields;

// Says whether a line is blank. Separators alone count, since spreadsheets write a blank row so,
// and so does the fence around a block of Markdown.
bool IsBlankRow(std::string_view line);

enum class Split : uint8_t {
  kWhole,
  kOpenQuote,  // The line ends inside quotes, so the row may go on in the next one.
  kStrayText,  // Text follows a closing quote.
};

// Spaces around a field are dropped. Inside double quotes everything is kept, and a quote is
// doubled or, as Spark writes it, follows a backslash. Files with tabs or "::" seldom escape
// anything, so there a quote that does not enclose its field is text.
class Splitter {
 public:
  explicit Splitter(std::string separator = ",") : separator_(std::move(separator)) {}

  // The fields last as long as `line`, and until the next call.
  Split Cut(std::string_view line, std::vector<std::string_view>& fields);

  // Gives the lines below the present one, from 0, or null past the last.
  using LinesBelow = std::function<const std::string*(size_t)>;

  // For a line that ends inside quotes. Returns how many more lines its row takes, which is none if
  // the quote turns out to be text. Nothing if it is never closed. The fields last until the next
  // call.
  std::optional<size_t> CutOpenRow(std::string_view line, const LinesBelow& below,
                                   std::vector<std::string_view>& fields);

  const std::string& separator() const { return separator_; }

 private:
  size_t FieldEnd(std::string_view rest) const;
  Split CutByField(std::string_view line, std::vector<std::string_view>& fields,
                   bool stray_quotes = false);
  Split TakeQuoted(std::string_view& rest, std::string_view& field, bool backslashes);

  // Whether each field is a number, if all quotes are text.
  std::vector<bool> ShapeOf(std::string_view line) const;

  std::string separator_;
  std::string unescaped_;
  std::string joined_;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_FIELDS_H_
