#ifndef FACTORD_CLI_READ_JSON_LINES_H_
#define FACTORD_CLI_READ_JSON_LINES_H_

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "cli/read/fields.h"

namespace factord::cli {

// By a file's first line.
bool LooksLikeJsonLines(std::string_view line);
bool LooksLikeJsonDocument(std::string_view line);

// Turns lines of one JSON object each into the rows of a table, with a column for each key that
// it has met. A key inside an object is "outer.inner". Numbers keep their text, so no id passes
// through a float.
class JsonLines {
 public:
  // Null is absent. A list is "a|b", and so is a list with records, which are left out of it.
  enum class Kind : uint8_t { kAbsent, kScalar, kList, kRecords };

  JsonLines();
  ~JsonLines();
  JsonLines(const JsonLines&) = delete;
  JsonLines& operator=(const JsonLines&) = delete;

  // One field for each key. They last until the next call.
  absl::Status Parse(std::string_view line, std::vector<std::string_view>& fields);

  const Fields& keys() const;
  Kind kind(size_t column) const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_JSON_LINES_H_
