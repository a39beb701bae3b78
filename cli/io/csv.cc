#include "cli/io/csv.h"

#include <utility>

#include "cli/io/files.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

// Numbers, handles and ids may begin with the other marks too, but can call nothing.
bool IsFormula(std::string_view field) {
  const size_t first = field.find_first_not_of(" \t\r");
  if (first == std::string_view::npos) return false;
  return field[first] == '=' || (field.find_first_of("+-@") == first &&
                                 field.find_first_of("(|!") != std::string_view::npos);
}

}  // namespace

absl::Status CsvWriter::Add(FieldViews fields, std::span<const Original> /*originals*/) {
  for (const std::string_view field : fields) {
    const bool quoted = field.find_first_of(",\"\r\n") != std::string_view::npos ||
                        field.starts_with(' ') || field.ends_with(' ');
    if (quoted) text_ += '"';
    if (!verbatim_ && IsFormula(field)) text_ += '\'';
    for (const char c : field) text_.append(c == '"' ? 2 : 1, c);
    text_ += quoted ? "\"," : ",";
  }
  text_.back() = '\n';
  return absl::OkStatus();
}

absl::Status CsvWriter::Flush() {
  RETURN_IF_ERROR(WriteBytes(file_, std::exchange(text_, {}), path_));
  return std::fflush(file_) == 0 ? absl::OkStatus() : Cannot("write", path_);
}

}  // namespace factord::cli
