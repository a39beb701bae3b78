#ifndef FACTORD_CLI_IO_CSV_H_
#define FACTORD_CLI_IO_CSV_H_

#include <cstdio>
#include <string>

#include "cli/io/row.h"

namespace factord::cli {

class CsvWriter final : public RowWriter {
 public:
  // Unless `verbatim`, a field that a spreadsheet would run as a formula gets a leading apostrophe,
  // which keeps it text there. `path` is for errors.
  CsvWriter(std::FILE* file, std::string path, bool verbatim)
      : file_(file), path_(std::move(path)), verbatim_(verbatim) {}

  absl::Status Add(FieldViews fields, std::span<const Original> originals) override;
  absl::Status Flush() override;
  absl::Status Close() override { return Flush(); }

 private:
  std::FILE* const file_;
  const std::string path_;
  const bool verbatim_;
  std::string text_;  // What is yet to be written.
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_IO_CSV_H_
