#include "cli/tensors/params.h"

#include <map>

#include "status/errors.h"

namespace factord::cli {
namespace {

constexpr uint64_t kListMagic = 0x112;
constexpr uint32_t kMagicV1 = 0xF993FAC8;
constexpr uint32_t kMagicV2 = 0xF993FAC9;
constexpr uint32_t kMagicV3 = 0xF993FACA;  // Here no dimensions is a scalar, and -1 is no array.
constexpr int32_t kDenseStorage = 0;
constexpr int32_t kRowSparseStorage = 1;
constexpr int32_t kMaxDimensions = 32;
constexpr uint64_t kMaxArrays = 65536;

using Shape = std::vector<uint64_t>;

class ParamsReader {
 public:
  explicit ParamsReader(std::string_view bytes) : rest_(bytes) {}

  absl::StatusOr<TensorFile> ReadFile() {
    RETURN_IF_ERROR(Take(2 * sizeof(uint64_t)).status());
    ASSIGN_OR_RETURN(const auto count, Read<uint64_t>());
    if (count > kMaxArrays) {
      return InvalidArgument("it claims {} arrays; the limit is {}", count, kMaxArrays);
    }
    std::vector<std::optional<Tensor>> arrays(count);
    for (size_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(arrays[i], Within(fmt::format("array {}", i), ReadArray()));
    }
    ASSIGN_OR_RETURN(const auto names, Read<uint64_t>());
    if (names != 0 && names != count) {
      return InvalidArgument("it has {} names for {} arrays", names, count);
    }
    TensorFile file;
    for (size_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(std::string name, names == 0 ? fmt::format("array_{}", i) : ReadName());
      if (!arrays[i]) continue;
      arrays[i]->name = std::move(name);
      file.tensors.push_back(*std::move(arrays[i]));
    }
    if (!rest_.empty()) return InvalidArgument("{} bytes follow its end", rest_.size());
    return file;
  }

 private:
  absl::StatusOr<std::string_view> Take(uint64_t count) {
    if (count > rest_.size()) return InvalidArgument("the file is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  absl::StatusOr<T> Read() {
    ASSIGN_OR_RETURN(const std::string_view bytes, Take(sizeof(T)));
    return LoadUnaligned<T>(bytes.data());
  }

  absl::StatusOr<std::string> ReadName() {
    ASSIGN_OR_RETURN(const auto size, Read<uint64_t>());
    ASSIGN_OR_RETURN(const std::string_view name, Take(size));
    return std::string(name);
  }

  template <typename Size>
  absl::StatusOr<Shape> ReadSizes(int32_t dimensions) {
    if (dimensions < 0 || dimensions > kMaxDimensions) {
      return InvalidArgument("it claims {} dimensions", dimensions);
    }
    Shape shape(dimensions);
    for (uint64_t& size : shape) {
      ASSIGN_OR_RETURN(size, Read<Size>());
    }
    return shape;
  }

  absl::StatusOr<Shape> ReadShape() {
    ASSIGN_OR_RETURN(const auto dimensions, Read<int32_t>());
    return ReadSizes<uint64_t>(dimensions);
  }

  absl::StatusOr<Element> ReadElement() {
    static const std::map<int32_t, Element> elements = {
        {0, Element::kF32}, {1, Element::kF64}, {2, Element::kF16},
        {3, Element::kU8},  {4, Element::kI32}, {5, Element::kI8},
        {6, Element::kI64}, {7, Element::kU8},  {12, Element::kBf16}};
    ASSIGN_OR_RETURN(const auto code, Read<int32_t>());
    if (elements.contains(code)) return elements.at(code);
    return InvalidArgument("its element type is {}, which is unknown", code);
  }

  absl::StatusOr<std::string_view> ReadValues(Element element, const Shape& shape) {
    ASSIGN_OR_RETURN(const uint64_t bytes, BytesOf(element, shape));
    return Take(bytes);
  }

  // Reads what follows the shapes. A row-sparse array has the shape of the rows that it stores.
  absl::StatusOr<std::optional<Tensor>> ReadContents(Shape shape, bool row_sparse) {
    RETURN_IF_ERROR(Take(2 * sizeof(int32_t)).status());  // Its device.
    Tensor tensor{.shape = std::move(shape)};
    ASSIGN_OR_RETURN(tensor.element, ReadElement());
    Shape indices;
    if (row_sparse) {
      ASSIGN_OR_RETURN(const Element element, ReadElement());
      ASSIGN_OR_RETURN(indices, ReadShape());
      if (element != Element::kI64 || tensor.shape.empty() || indices != Shape{tensor.shape[0]}) {
        return InvalidArgument("its indices are not one int64 for each row");
      }
    }
    ASSIGN_OR_RETURN(tensor.bytes, ReadValues(tensor.element, tensor.shape));
    if (row_sparse) {
      ASSIGN_OR_RETURN(const std::string_view ids, ReadValues(Element::kI64, indices));
      tensor.ids = {Element::kI64, sizeof(int64_t), ids};
    }
    return tensor;
  }

  // Returns nothing for the record of an absent array.
  absl::StatusOr<std::optional<Tensor>> ReadArray() {
    ASSIGN_OR_RETURN(const auto magic, Read<uint32_t>());
    if (magic != kMagicV2 && magic != kMagicV3) {
      // The oldest records have no magic, and start with their number of dimensions.
      ASSIGN_OR_RETURN(Shape shape, magic == kMagicV1
                                        ? ReadShape()
                                        : ReadSizes<uint32_t>(static_cast<int32_t>(magic)));
      if (shape.empty()) return std::nullopt;
      return ReadContents(std::move(shape), /*row_sparse=*/false);
    }
    ASSIGN_OR_RETURN(const auto storage, Read<int32_t>());
    if (storage > kRowSparseStorage) {
      return InvalidArgument(
          "it is neither dense nor row-sparse; convert a CSR array with tostype");
    }
    const bool row_sparse = storage > kDenseStorage;
    ASSIGN_OR_RETURN(Shape stored, row_sparse ? ReadShape() : Shape());
    ASSIGN_OR_RETURN(const auto dimensions, Read<int32_t>());
    if (dimensions == (magic == kMagicV3 ? -1 : 0)) return std::nullopt;
    ASSIGN_OR_RETURN(Shape shape, ReadSizes<uint64_t>(dimensions));
    return ReadContents(std::move(row_sparse ? stored : shape), row_sparse);
  }

  std::string_view rest_;
};

}  // namespace

bool LooksLikeParams(std::string_view head) {
  // A safetensors file can start with the same number, as the length of its header.
  return head.size() > sizeof(uint64_t) && LoadUnaligned<uint64_t>(head.data()) == kListMagic &&
         head[sizeof(uint64_t)] != '{';
}

absl::StatusOr<TensorFile> ParseParams(std::string_view bytes) {
  if (!LooksLikeParams(bytes)) return InvalidArgument("it is no .params file of MXNet");
  return ParamsReader(bytes).ReadFile();
}

}  // namespace factord::cli
