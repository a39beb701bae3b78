#include "cli/tensors/tensor.h"

#include <bit>
#include <cmath>
#include <limits>

#include "kvstore/base/id.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

float FromHalf(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? size : -size;
}

double ValueAt(Element element, const char* bytes) {
  switch (element) {
    case Element::kF32:
      return LoadUnaligned<float>(bytes);
    case Element::kF64:
      return LoadUnaligned<double>(bytes);
    case Element::kF16:
      return FromHalf(LoadUnaligned<uint16_t>(bytes));
    case Element::kBf16:
      return std::bit_cast<float>(uint32_t{LoadUnaligned<uint16_t>(bytes)} << 16);
    case Element::kI8:
      return LoadUnaligned<int8_t>(bytes);
    case Element::kU8:
      return LoadUnaligned<uint8_t>(bytes);
    case Element::kI16:
      return LoadUnaligned<int16_t>(bytes);
    case Element::kI32:
      return LoadUnaligned<int32_t>(bytes);
    case Element::kI64:
      return static_cast<double>(LoadUnaligned<int64_t>(bytes));
  }
  return NAN;
}

absl::Status AddId(const Tensor& tensor, size_t row, v1::Ids& ids) {
  if (!tensor.ids) {
    ids.add_ints(static_cast<int64_t>(row));
    return absl::OkStatus();
  }
  const auto& [element, stride, bytes] = *tensor.ids;
  const std::string_view id = bytes.substr(row * stride, stride);
  if (element == Element::kU8) {
    const std::string_view text = id.substr(0, id.find_last_not_of('\0') + 1);
    RETURN_IF_ERROR(kvstore::CheckIdText(text));
    ids.add_strings(std::string(text));
  } else {
    ids.add_ints(element == Element::kI64 ? LoadUnaligned<int64_t>(id.data())
                                          : LoadUnaligned<int32_t>(id.data()));
  }
  return absl::OkStatus();
}

}  // namespace

size_t SizeOf(Element element) {
  if (element == Element::kF64 || element == Element::kI64) return 8;
  if (element == Element::kF32 || element == Element::kI32) return 4;
  return element == Element::kI8 || element == Element::kU8 ? 1 : 2;
}

absl::StatusOr<uint64_t> BytesOf(Element element, std::span<const uint64_t> shape) {
  constexpr uint64_t kLimit = uint64_t{1} << 60;
  uint64_t bytes = SizeOf(element);
  bool empty = false;  // The other sizes of an empty array are bounded too.
  for (const uint64_t size : shape) {
    if (size >= kLimit / bytes) return InvalidArgument("its shape is too large");
    empty = empty || size == 0;
    if (size > 0) bytes *= size;
  }
  return empty ? 0 : bytes;
}

absl::Status ReadRows(const Tensor& tensor, size_t width, size_t first, size_t count,
                      v1::Rows& rows) {
  const size_t size = SizeOf(tensor.element);
  rows.clear_ids();
  rows.clear_values();
  rows.mutable_values()->Reserve(static_cast<int>(count * width));
  for (size_t row = first; row < first + count; ++row) {
    absl::Status status = AddId(tensor, row, *rows.mutable_ids());
    for (size_t i = row * width; i < (row + 1) * width && status.ok(); ++i) {
      const double value = ValueAt(tensor.element, &tensor.bytes[i * size]);
      if (std::abs(value) <= std::numeric_limits<float>::max()) {
        rows.add_values(static_cast<float>(value));
      } else {
        status = InvalidArgument("it holds {}, which is no finite float32", value);
      }
    }
    if (!status.ok()) return Within(fmt::format("row {} of {}", row, Quoted(tensor.name)), status);
  }
  return absl::OkStatus();
}

}  // namespace factord::cli
