// Tensors as other programs' files hold them, and their conversion to rows.

#ifndef FACTORD_CLI_TENSORS_TENSOR_H_
#define FACTORD_CLI_TENSORS_TENSOR_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "factord/v1/data.pb.h"
#include "factord/v1/model.pb.h"

namespace factord::cli {

enum class Element { kF32, kF64, kF16, kBf16, kI8, kU8, kI16, kI32, kI64 };

size_t SizeOf(Element element);

// An array in a file of another program: row-major and little-endian. It borrows its bytes.
struct Tensor {
  std::string name;
  Element element = Element::kF32;
  std::vector<uint64_t> shape;
  std::string_view bytes;

  // One for each index of the first dimension: I64 or I32, or a row of U8 that holds UTF-8 and
  // then zeros. Without them, the indices are the ids.
  struct Ids {
    Element element;
    size_t stride;  // Bytes an id.
    std::string_view bytes;
  };
  std::optional<Ids> ids;
};

struct TensorFile {
  std::vector<Tensor> tensors;
  std::optional<v1::Model> description;  // If factord wrote it.
};

// Returns an array's size in bytes, which must be below 2^60.
absl::StatusOr<uint64_t> BytesOf(Element element, std::span<const uint64_t> shape);

// Reads the ids and the values, as float32, of `count` rows of `width` values each.
absl::Status ReadRows(const Tensor& tensor, size_t width, size_t first, size_t count,
                      v1::Rows& rows);

template <typename T>
T LoadUnaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

}  // namespace factord::cli

#endif  // FACTORD_CLI_TENSORS_TENSOR_H_
