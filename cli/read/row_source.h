#ifndef FACTORD_CLI_READ_ROW_SOURCE_H_
#define FACTORD_CLI_READ_ROW_SOURCE_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/io/row.h"
#include "cli/read/layout.h"
#include "cli/read/read_options.h"

namespace factord::cli {

inline constexpr size_t kPreviewRows = 250;

enum class FileFormat : uint8_t { kTable, kJsonLines, kLibsvm, kParquet };

// What the start of a file shows. For several files, the format is that of the largest.
struct FileFacts {
  std::string name;
  FileFormat format = FileFormat::kTable;
  std::string encoding;     // Of text.
  std::string compression;  // Empty if there is none.
  std::string separator;    // Of a table.
  size_t parts = 1;
  tabular::Preview preview;               // For JSON Lines, the header is the first lines' keys.
  std::vector<ParquetType> types;         // For the preview's columns, or for none.
  std::map<size_t, std::string> lacking;  // For a column that some parts lack, one of those.
  std::vector<std::string> notices;
};

// Streams the rows of one or more files as fields, whatever those mean. Errors name the file.
class RowSource {
 public:
  virtual ~RowSource() = default;

  const FileFacts& facts() const { return facts_; }

  // Goes to the next row, whose fields last until the next call. They are at least as many as the
  // header has, or for libsvm the whole line. Returns false at the end and, if `may_pause`, when a
  // pipe's writer has paused.
  virtual absl::StatusOr<bool> Next(bool may_pause, Row& row) = 0;

  // Returns the preview's header, and then the keys that JSON Lines have brought since.
  virtual const Fields& header() const { return facts_.preview.header; }

  // These say where the present row is or, before Next, the header. The position is such as "line
  // 7", or empty.
  virtual const std::string& file_name() const { return facts_.name; }
  virtual std::string Position() const = 0;

  // Puts both before an error.
  absl::Status AtRow(const absl::Status& status) const;

 protected:
  FileFacts facts_;
};

// What a caller expects of a text file.
struct Expected {
  NamesColumns names_columns;
  bool may_be_libsvm = false;

  // For a part, which may be too short to show its layout, that of the other parts.
  std::string likely_separator;
  size_t likely_width = 0;
};

// Opens one file in whatever format it has. Returns null if it is empty.
absl::StatusOr<std::unique_ptr<RowSource>> OpenFile(const std::string& path,
                                                    const ReadOptions& options,
                                                    const Expected& expected);

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_ROW_SOURCE_H_
