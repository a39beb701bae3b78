#include "cli/parquet/arrow/json_texts.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <boost/json/serialize.hpp>

#include <string>
#include <vector>

namespace factord::cli {
namespace {

std::string JsonString(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

std::string_view JsonAt(const Texts& texts, int64_t i) {
  return texts->IsNull(i) ? "null" : texts->GetView(i);
}

arrow::Result<Texts> JsonObjects(const arrow::StructArray& records) {
  std::vector<Texts> members;
  for (const ArrowArray& field : records.fields())
    ARROW_RETURN_NOT_OK(JsonTexts(field).Value(&members.emplace_back()));
  return BuildTexts(records, [&](int64_t record) {
    std::string json = "{";
    for (int i = 0; i < records.num_fields(); ++i) {
      json.append(i == 0 ? "" : ",").append(JsonString(records.type()->field(i)->name()));
      json.append(":").append(JsonAt(members[i], record));
    }
    return json + "}";
  });
}

template <typename ListArray>
arrow::Result<Texts> JsonLists(const arrow::Array& values) {
  const auto& lists = static_cast<const ListArray&>(values);
  ARROW_ASSIGN_OR_RAISE(const Texts elements, JsonTexts(lists.values()));
  return BuildTexts(lists, [&](int64_t list) {
    std::string json = "[";
    for (int64_t i = 0; i < lists.value_length(list); ++i)
      json.append(i == 0 ? "" : ",").append(JsonAt(elements, lists.value_offset(list) + i));
    return json + "]";
  });
}

arrow::Result<Texts> JsonScalars(const ArrowArray& values) {
  const arrow::Type::type type = DecodedType(values->type())->id();
  const bool are_bare =
      arrow::is_numeric(type) || arrow::is_decimal(type) || type == arrow::Type::BOOL;
  ARROW_ASSIGN_OR_RAISE(const TextColumn column, TextColumn::Of(values));
  return BuildTexts(*column.texts, [&](int64_t i) {
    const std::string_view text = column.texts->GetView(i);
    const bool is_finite = !text.ends_with("nan") && !text.ends_with("inf");
    return are_bare && is_finite ? std::string(text) : JsonString(text);
  });
}

}  // namespace

arrow::Result<Texts> JsonTexts(const ArrowArray& values) {
  switch (values->type_id()) {
    case arrow::Type::STRUCT:
      return JsonObjects(static_cast<const arrow::StructArray&>(*values));
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return JsonLists<arrow::ListArray>(*values);
    case arrow::Type::LARGE_LIST:
      return JsonLists<arrow::LargeListArray>(*values);
    case arrow::Type::LIST_VIEW:
      return JsonLists<arrow::ListViewArray>(*values);
    case arrow::Type::LARGE_LIST_VIEW:
      return JsonLists<arrow::LargeListViewArray>(*values);
    case arrow::Type::FIXED_SIZE_LIST:
      return JsonLists<arrow::FixedSizeListArray>(*values);
    case arrow::Type::EXTENSION: {
      const ArrowArray& storage = static_cast<const arrow::ExtensionArray&>(*values).storage();
      return arrow::is_nested(storage->type_id()) ? JsonTexts(storage) : JsonScalars(values);
    }
    default:
      return JsonScalars(values);
  }
}

}  // namespace factord::cli
