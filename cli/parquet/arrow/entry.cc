#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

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

  ParquetType Join(const ParquetType& a, const ParquetType& b) const override {
    if (a->Equals(b)) return a;
    arrow::Field::MergeOptions lossless;
    lossless.promote_numeric_width = lossless.promote_binary = lossless.promote_list = true;
    const auto joined = arrow::field("", a)->MergeWith(arrow::field("", b), lossless);
    return joined.ok() ? WithGaps((*joined)->type()) : nullptr;
  }

  // Arrow cannot read a null among lists of a fixed size.
  ParquetType WithGaps(const ParquetType& type) const override {
    const ParquetType& stored = type->id() == arrow::Type::EXTENSION
                                    ? static_cast<const arrow::ExtensionType&>(*type).storage_type()
                                    : type;
    return stored->id() == arrow::Type::FIXED_SIZE_LIST ? arrow::list(stored->field(0)) : type;
  }

  ParquetType WithKeys(const ParquetType& type) const override {
    const arrow::Type::type id = type->id();
    const bool is_parsed = arrow::is_numeric(id) || arrow::is_decimal(id) ||
                           id == arrow::Type::BOOL || id == arrow::Type::DATE32 ||
                           id == arrow::Type::TIMESTAMP;
    return is_parsed ? type : nullptr;
  }
};

}  // namespace

const ParquetModule* FactordParquet1() {
  static const ArrowModule module;
  return &module;
}

}  // namespace factord::cli
