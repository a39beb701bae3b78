#include "cli/parquet/arrow/text_column.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/string.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

namespace factord::cli {
namespace {

// A whole number ends in ".0", which shows that the column's points are decimal. One that may have
// lost digits gets an exponent, so that it is refused as an id.
template <typename Float>
std::string FloatText(Float value) {
  const bool is_exact = std::abs(value) < std::ldexp(1.0, std::numeric_limits<Float>::digits);
  const bool is_plain = value == 0 || (is_exact && std::abs(value) >= 1e-6);
  std::array<char, 64> digits{};
  const auto written =
      std::to_chars(digits.begin(), digits.end(), value,
                    is_plain ? std::chars_format::fixed : std::chars_format::scientific);
  const std::string text(digits.begin(), written.ptr);
  return is_plain && value == std::floor(value) ? text + ".0" : text;
}

template <typename FloatArray>
arrow::Result<Texts> FloatTexts(const arrow::Array& values) {
  const auto& floats = static_cast<const FloatArray&>(values);
  return BuildTexts(values, [&](int64_t i) { return FloatText(floats.Value(i)); });
}

arrow::Result<Texts> CastTexts(const arrow::Array& values) {
  ARROW_ASSIGN_OR_RAISE(const ArrowArray texts, arrow::compute::Cast(values, arrow::utf8()));
  return std::static_pointer_cast<arrow::StringArray>(texts);
}

// Makes "42.0" of "42.000000000", and "0.0" of "0E-9".
std::string_view WithoutPadding(std::string_view decimal) {
  if (decimal.starts_with("0E")) return "0.0";
  const size_t point = decimal.find('.');
  if (point == std::string_view::npos || decimal.find('E') != std::string_view::npos)
    return decimal;
  return decimal.substr(0, std::max(decimal.find_last_not_of('0'), point + 1) + 1);
}

std::string Hexadecimal(std::string_view bytes) {
  return arrow::internal::AsciiToLower(arrow::HexEncode(bytes));
}

std::string UuidText(std::string_view bytes) {
  std::string text = Hexadecimal(bytes);
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
  return text;
}

// Old writers store text as bytes. Other bytes, such as hashes, are given in hexadecimal.
arrow::Result<Texts> BytesTexts(const arrow::Array& values, bool are_uuids) {
  ARROW_ASSIGN_OR_RAISE(const ArrowArray cast, arrow::compute::Cast(values, arrow::binary()));
  arrow::util::InitializeUTF8();
  return BuildTexts(values, [&](int64_t i) {
    const std::string_view bytes = static_cast<const arrow::BinaryArray&>(*cast).GetView(i);
    if (are_uuids) return UuidText(bytes);
    return arrow::util::ValidateUTF8(bytes) ? std::string(bytes) : Hexadecimal(bytes);
  });
}

arrow::Result<Texts> SecondsTexts(const arrow::DurationArray& values) {
  const auto unit = static_cast<const arrow::DurationType&>(*values.type()).unit();
  const double ticks = std::pow(1000, static_cast<int>(unit));
  return BuildTexts(
      values, [&](int64_t i) { return FloatText(static_cast<double>(values.Value(i)) / ticks); });
}

// A timestamp holds UTC whatever its zone is, and text without a zone means UTC.
ParquetType WithoutZone(const ParquetType& type) {
  if (type->id() != arrow::Type::TIMESTAMP) return type;
  return arrow::timestamp(static_cast<const arrow::TimestampType&>(*type).unit());
}

arrow::Result<Texts> ScalarTexts(const arrow::Array& values) {
  const arrow::Type::type type = values.type_id();
  if (type == arrow::Type::DOUBLE) return FloatTexts<arrow::DoubleArray>(values);
  if (type == arrow::Type::FLOAT) return FloatTexts<arrow::FloatArray>(values);
  if (type == arrow::Type::DURATION)
    return SecondsTexts(static_cast<const arrow::DurationArray&>(values));
  if (arrow::is_binary(type) || type == arrow::Type::BINARY_VIEW ||
      type == arrow::Type::FIXED_SIZE_BINARY)
    return BytesTexts(values, /*are_uuids=*/false);
  if (type == arrow::Type::TIMESTAMP) {
    ARROW_ASSIGN_OR_RAISE(const ArrowArray utc, values.View(WithoutZone(values.type())));
    return CastTexts(*utc);
  }
  ARROW_ASSIGN_OR_RAISE(const Texts texts, CastTexts(values));
  if (!arrow::is_decimal(type)) return texts;
  return BuildTexts(values, [&](int64_t i) { return WithoutPadding(texts->GetView(i)); });
}

template <typename ListArray>
arrow::Result<TextColumn> ListColumn(const arrow::Array& values) {
  const auto& lists = static_cast<const ListArray&>(values);
  TextColumn elements{.kind = FieldKind::kRecords};
  if (lists.value_type()->id() != arrow::Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(elements, TextColumn::Of(lists.values()));
  }
  const auto join = [&](int64_t list) {
    std::string joined;
    for (int64_t i = 0; elements.texts != nullptr && i < lists.value_length(list); ++i) {
      const int64_t place = lists.value_offset(list) + i;
      if (elements.texts->IsNull(place) || elements.texts->value_length(place) == 0) continue;
      joined.append(joined.empty() ? "" : "|").append(elements.texts->GetView(place));
    }
    return joined;
  };
  ARROW_ASSIGN_OR_RAISE(Texts texts, BuildTexts(values, join));
  return TextColumn{std::move(texts), std::max(elements.kind, FieldKind::kList)};
}

arrow::Result<TextColumn> ExtensionColumn(const arrow::ExtensionArray& values) {
  if (values.extension_type()->extension_name() != "arrow.uuid")
    return TextColumn::Of(values.storage());
  ARROW_ASSIGN_OR_RAISE(Texts texts, BytesTexts(*values.storage(), /*are_uuids=*/true));
  return TextColumn{std::move(texts)};
}

}  // namespace

arrow::Result<TextColumn> TextColumn::Of(const ArrowArray& values) {
  switch (values->type_id()) {
    case arrow::Type::DICTIONARY: {
      ARROW_ASSIGN_OR_RAISE(const ArrowArray plain, Decoded(values));
      return Of(plain);
    }
    case arrow::Type::EXTENSION:
      return ExtensionColumn(static_cast<const arrow::ExtensionArray&>(*values));
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return ListColumn<arrow::ListArray>(*values);
    case arrow::Type::LARGE_LIST:
      return ListColumn<arrow::LargeListArray>(*values);
    case arrow::Type::LIST_VIEW:
      return ListColumn<arrow::ListViewArray>(*values);
    case arrow::Type::LARGE_LIST_VIEW:
      return ListColumn<arrow::LargeListViewArray>(*values);
    case arrow::Type::FIXED_SIZE_LIST:
      return ListColumn<arrow::FixedSizeListArray>(*values);
    default:
      break;
  }
  const bool is_nested = arrow::is_nested(values->type_id());
  ARROW_ASSIGN_OR_RAISE(Texts texts, is_nested ? BuildTexts(*values, [](int64_t) { return ""; })
                                               : ScalarTexts(*values));
  return TextColumn{std::move(texts), is_nested ? FieldKind::kRecords : FieldKind::kScalar};
}

ParquetType DecodedType(const ParquetType& type) {
  if (type->id() != arrow::Type::DICTIONARY) return type;
  return static_cast<const arrow::DictionaryType&>(*type).value_type();
}

arrow::Result<ArrowArray> Decoded(const ArrowArray& values) {
  if (values->type_id() != arrow::Type::DICTIONARY) return values;
  return arrow::compute::Cast(*values, DecodedType(values->type()));
}

arrow::Result<ArrowArray> Converted(const ArrowArray& values, const ParquetType& type) {
  if (values->type()->Equals(type)) return values;
  if (values->null_count() == values->length())
    return arrow::MakeArrayOfNull(type, values->length());
  ARROW_ASSIGN_OR_RAISE(const ArrowArray cast, arrow::compute::Cast(*values, WithoutZone(type)));
  return cast->View(type);
}

}  // namespace factord::cli
