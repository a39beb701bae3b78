#include <arrow/type.h>

#include "cli/parquet/arrow/reader.h"
#include "cli/parquet/arrow/writer.h"

namespace factord::cli {
namespace {

class ArrowModule final : public ParquetModule {
 public:
  absl::StatusOr<std::unique_ptr<ParquetReader>> OpenReader(int descriptor,
                                                            bool keeps_originals) const override {
    return OpenArrowReader(descriptor, keeps_originals);
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> OpenWriter(
      std::FILE* file, const std::vector<ParquetColumn>& columns) const override {
    return OpenArrowWriter(file, columns);
  }

  bool AreSame(const ParquetType& a, const ParquetType& b) const override { return a->Equals(b); }
};

}  // namespace

const ParquetModule* FactordParquet1() {
  static const ArrowModule module;
  return &module;
}

}  // namespace factord::cli
