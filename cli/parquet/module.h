// The module that reads and writes Parquet with Apache Arrow. It is loaded on first use, so that no
// other command, and no server, maps Arrow's large libraries.

#ifndef FACTORD_CLI_PARQUET_MODULE_H_
#define FACTORD_CLI_PARQUET_MODULE_H_

#include <absl/status/statusor.h>

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "cli/io/row.h"

namespace factord::cli {

struct ParquetColumn {
  enum class Holds : uint8_t { kText, kInt32, kFloat32 };

  std::string name;
  ParquetType type;
  Holds holds = Holds::kText;  // If it has no type.
};

// Streams a file's rows, with each value as text. A field of a struct is the column "outer.inner".
class ParquetReader {
 public:
  virtual ~ParquetReader() = default;

  virtual const std::vector<ParquetColumn>& columns() const = 0;
  virtual int64_t size() const = 0;

  // Returns an entry of the file's metadata, or "".
  virtual std::string MetadataOf(const std::string& key) const = 0;

  // Returns false at the end. The fields last until the next call.
  virtual absl::StatusOr<bool> Next(Row& row) = 0;
};

class ParquetModule {
 public:
  virtual ~ParquetModule() = default;

  // The descriptor is that of a regular file, and stays the caller's.
  virtual absl::StatusOr<std::unique_ptr<ParquetReader>> OpenReader(int descriptor,
                                                                    bool keeps_originals) const = 0;

  // A field with no original is parsed as its column's type, and is null if it is empty.
  virtual absl::StatusOr<std::unique_ptr<RowWriter>> OpenWriter(
      std::FILE* file, const std::vector<ParquetColumn>& columns) const = 0;

  // These return the type of a column of several parts, or null if only text will do. It must hold
  // the values of both types, or nulls where a part lacks it, or what is parsed from a folder's
  // key.
  virtual ParquetType Join(const ParquetType& a, const ParquetType& b) const = 0;
  virtual ParquetType WithGaps(const ParquetType& type) const = 0;
  virtual ParquetType WithKeys(const ParquetType& type) const = 0;
};

// Loads the module from the lib beside the program's bin. It is never unloaded.
absl::StatusOr<const ParquetModule*> LoadParquet();

// The module's entry point.
extern "C" const ParquetModule* FactordParquet1();

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_MODULE_H_
