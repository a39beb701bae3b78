#include "cli/tensors/safetensors.h"

#include <absl/strings/str_join.h>
#include <google/protobuf/struct.pb.h>

#include <algorithm>
#include <cmath>

#include "proto/json.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

constexpr std::string_view kIdsSuffix = ":ids";
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kDescription = "factord";
constexpr uint64_t kMaxHeaderBytes = 16 << 20;

const Value& MemberOf(const Struct& object, const char* key) {
  const auto found = object.fields().find(key);
  return found == object.fields().end() ? Value::default_instance() : found->second;
}

absl::StatusOr<std::vector<uint64_t>> SizesIn(const Struct& entry, const char* key) {
  const Value& list = MemberOf(entry, key);
  std::vector<uint64_t> sizes;
  for (const Value& value : list.list_value().values()) {
    const double size = value.has_number_value() ? value.number_value() : -1;
    if (size >= 0 && size < 0x1p53 && size == std::floor(size)) {
      sizes.push_back(static_cast<uint64_t>(size));
    }
  }
  if (list.has_list_value() && std::ssize(sizes) == list.list_value().values_size()) return sizes;
  return InvalidArgument("its {} is no list of whole numbers", key);
}

absl::StatusOr<Tensor> ParseEntry(const std::string& name, const Struct& entry,
                                  std::string_view data) {
  static const std::map<std::string, Element> elements = {
      {"F32", Element::kF32},   {"F64", Element::kF64}, {"F16", Element::kF16},
      {"BF16", Element::kBf16}, {"I8", Element::kI8},   {"U8", Element::kU8},
      {"I16", Element::kI16},   {"I32", Element::kI32}, {"I64", Element::kI64},
      {"BOOL", Element::kU8}};
  const std::string& dtype = MemberOf(entry, "dtype").string_value();
  if (!elements.contains(dtype)) {
    return InvalidArgument("its dtype is {}; save values as F32, and ids as I64", Quoted(dtype));
  }
  Tensor tensor{name, elements.at(dtype)};
  ASSIGN_OR_RETURN(tensor.shape, SizesIn(entry, "shape"));
  ASSIGN_OR_RETURN(const uint64_t bytes, BytesOf(tensor.element, tensor.shape));
  ASSIGN_OR_RETURN(const std::vector<uint64_t> offsets, SizesIn(entry, "data_offsets"));
  if (offsets.size() != 2 || offsets[0] + bytes != offsets[1]) {
    return InvalidArgument("its data_offsets do not suit its shape");
  }
  if (offsets[1] > data.size()) return InvalidArgument("the file is cut short");
  tensor.bytes = data.substr(offsets[0], bytes);
  return tensor;
}

// Refuses overlaps, with which a small file could stand for any amount of rows.
absl::Status CheckEachByteIsUsedOnce(const std::map<std::string, Tensor>& tensors,
                                     std::string_view data) {
  std::vector<std::pair<const char*, size_t>> spans;
  spans.reserve(tensors.size() + 1);
  for (const auto& [name, tensor] : tensors) {
    spans.emplace_back(tensor.bytes.data(), tensor.bytes.size());
  }
  spans.emplace_back(data.data() + data.size(), 0);
  std::ranges::sort(spans);
  const char* next = data.data();
  for (const auto& [start, size] : spans) {
    if (start != next) return InvalidArgument("its tensors overlap, or leave bytes unused");
    next += size;
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor::Ids> IdsOf(const Tensor& ids, const Tensor& owner) {
  const bool numbers = ids.element == Element::kI64 || ids.element == Element::kI32;
  if (ids.shape.size() != (numbers ? 1 : 2) || (!numbers && ids.element != Element::kU8)) {
    return InvalidArgument("ids are I64 or I32 of shape [rows], or U8 of shape [rows, bytes]");
  }
  if (owner.shape.empty() || owner.shape[0] != ids.shape[0]) {
    return InvalidArgument("it has {} ids, and {} has the shape [{}]", ids.shape[0],
                           Quoted(owner.name), absl::StrJoin(owner.shape, ", "));
  }
  return Tensor::Ids{ids.element, numbers ? SizeOf(ids.element) : ids.shape[1], ids.bytes};
}

absl::StatusOr<std::vector<Tensor>> AttachIds(const std::map<std::string, Tensor>& tensors) {
  std::vector<Tensor> owners;
  for (const auto& [name, tensor] : tensors) {
    if (name.ends_with(kIdsSuffix)) {
      if (tensors.contains(name.substr(0, name.size() - kIdsSuffix.size()))) continue;
      return InvalidArgument("{} holds ids, but their tensor is not there", Quoted(name));
    }
    owners.push_back(tensor);
    const auto ids = tensors.find(name + std::string(kIdsSuffix));
    if (ids == tensors.end()) continue;
    ASSIGN_OR_RETURN(owners.back().ids,
                     Within("tensor " + Quoted(ids->first), IdsOf(ids->second, tensor)));
  }
  return owners;
}

// Encodes the ids as text padded to `stride` bytes, or as I64 if that is 0.
std::string EncodeIds(const v1::Ids& ids, size_t stride) {
  if (stride == 0) {
    return {reinterpret_cast<const char*>(ids.ints().data()), ids.ints_size() * sizeof(int64_t)};
  }
  std::string bytes;
  const auto add = [&](const std::string& text) {
    bytes.append(text).append(stride - text.size(), 0);
  };
  for (const int64_t id : ids.ints()) add(std::to_string(id));
  for (const std::string& id : ids.strings()) add(id);
  return bytes;
}

}  // namespace

bool LooksLikeSafetensors(std::string_view head) {
  return head.size() > sizeof(uint64_t) && head[sizeof(uint64_t)] == '{';
}

absl::StatusOr<TensorFile> ParseSafetensors(std::string_view bytes) {
  if (!LooksLikeSafetensors(bytes)) return InvalidArgument("it is no safetensors file");
  const auto size = LoadUnaligned<uint64_t>(bytes.data());
  bytes.remove_prefix(sizeof(size));
  if (size > kMaxHeaderBytes) {
    return InvalidArgument("its header claims {} bytes; the limit is {}", size, kMaxHeaderBytes);
  }
  if (size > bytes.size()) return InvalidArgument("the file is cut short");
  Struct header;
  RETURN_IF_ERROR(Within("its header", proto::ParseJson(std::string(bytes, 0, size), header)));
  bytes.remove_prefix(size);

  std::map<std::string, Tensor> tensors;
  for (const auto& [name, entry] : header.fields()) {
    if (name == kMetadata) continue;
    ASSIGN_OR_RETURN(tensors[name], Within("tensor " + Quoted(name),
                                           ParseEntry(name, entry.struct_value(), bytes)));
  }
  RETURN_IF_ERROR(CheckEachByteIsUsedOnce(tensors, bytes));
  TensorFile file;
  ASSIGN_OR_RETURN(file.tensors, AttachIds(tensors));
  const Value& description = MemberOf(MemberOf(header, kMetadata).struct_value(), kDescription);
  if (description.has_string_value()) {
    RETURN_IF_ERROR(Within(
        "its metadata", proto::ParseJson(description.string_value(), file.description.emplace())));
  }
  return file;
}

absl::StatusOr<SafetensorsWriter> SafetensorsWriter::Begin(v1::Model description) {
  SafetensorsWriter writer;
  ASSIGN_OR_RETURN(writer.scratch_, ScratchFile());
  for (const v1::Table& table : description.tables()) {
    writer.tables_[table.name()].width = table.spec().width();
  }
  description.mutable_spec()->clear_placement();  // As a checkpoint's import drops it.
  writer.description_ = std::move(description);
  return writer;
}

absl::StatusOr<SafetensorsWriter::Extent> SafetensorsWriter::Spill(std::string_view bytes) {
  RETURN_IF_ERROR(WriteBytes(scratch_.get(), bytes, kScratchFile));
  spilled_ += bytes.size();
  return Extent{spilled_ - bytes.size(), bytes.size()};
}

absl::StatusOr<std::string> SafetensorsWriter::ReadBack(Extent extent) {
  if (fseeko(scratch_.get(), static_cast<off_t>(extent.offset), SEEK_SET) != 0) {
    return Cannot("write", kScratchFile);
  }
  return ReadBytes(scratch_.get(), extent.bytes, kScratchFile);
}

absl::Status SafetensorsWriter::Add(const v1::Rows& rows) {
  Table& table = tables_[rows.table()];
  for (const int64_t id : rows.ids().ints()) {
    table.longest_id = std::max(table.longest_id, std::to_string(id).size());
  }
  for (const std::string& id : rows.ids().strings()) {
    if (id.ends_with('\0')) {
      return FailedPrecondition("the id {} ends in NUL, which only a checkpoint can hold",
                                Quoted(id));
    }
    table.longest_id = std::max(table.longest_id, id.size());
    table.has_strings = true;
  }
  table.rows += rows.ids().ints_size() + rows.ids().strings_size();
  ASSIGN_OR_RETURN(table.values.emplace_back(), Spill(rows.raw()));
  ASSIGN_OR_RETURN(table.ids.emplace_back(), Spill(rows.ids().SerializeAsString()));
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> SafetensorsWriter::Finish(std::FILE* file, const std::string& path) {
  struct Part {
    std::string name;
    const Table* table;
    const char* dtype;
    size_t element_bytes;
    size_t columns;  // 0 for one dimension.
  };
  std::vector<Part> parts;
  for (const auto& [name, table] : tables_) {
    const std::string ids = name + std::string(kIdsSuffix);
    parts.push_back({name, &table, "F32", sizeof(float), table.width});
    parts.push_back(table.has_strings ? Part{ids, &table, "U8", 1, table.longest_id}
                                      : Part{ids, &table, "I64", sizeof(int64_t), 0});
  }
  std::ranges::stable_sort(parts, std::greater(), &Part::element_bytes);  // Aligns them all.

  std::string header = fmt::format(R"({{"{}":{{"{}":{}}})", kMetadata, kDescription,
                                   proto::JsonString(proto::ToJson(description_)));
  uint64_t end = 0;
  for (const Part& part : parts) {
    const uint64_t begin = end;
    end += part.table->rows * std::max<size_t>(part.columns, 1) * part.element_bytes;
    header += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}{}],"data_offsets":[{},{}]}})",
                          proto::JsonString(part.name), part.dtype, part.table->rows,
                          part.columns == 0 ? "" : fmt::format(",{}", part.columns), begin, end);
  }
  header += '}';
  header.append(-header.size() % sizeof(uint64_t), ' ');
  const uint64_t size = header.size();
  header.insert(0, reinterpret_cast<const char*>(&size), sizeof(size));
  RETURN_IF_ERROR(WriteBytes(file, header, path));

  for (const Part& part : parts) {
    const bool is_ids = part.name.ends_with(kIdsSuffix);
    for (const Extent extent : is_ids ? part.table->ids : part.table->values) {
      ASSIGN_OR_RETURN(std::string bytes, ReadBack(extent));
      if (v1::Ids ids; is_ids) {
        if (!ids.ParseFromString(bytes)) return DataLoss("{} has changed", kScratchFile);
        bytes = EncodeIds(ids, part.columns);
      }
      RETURN_IF_ERROR(WriteBytes(file, bytes, path));
    }
  }
  return header.size() + end;
}

}  // namespace factord::cli
