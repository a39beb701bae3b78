#ifndef FACTORD_CLI_READ_JSON_LINES_H_
#define FACTORD_CLI_READ_JSON_LINES_H_

#include <absl/status/status.h>

#include <memory>
#include <string_view>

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
  explicit JsonLines(bool keeps_originals);
  ~JsonLines();
  JsonLines(const JsonLines&) = delete;
  JsonLines& operator=(const JsonLines&) = delete;

  // Gives the row a field for each key. They last until the next call.
  absl::Status Parse(std::string_view line, Row& row);

  const Fields& keys() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_JSON_LINES_H_
