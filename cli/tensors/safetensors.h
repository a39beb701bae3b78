// The reader and the writer of safetensors files. The tensor NAME:ids holds the ids of the rows of
// NAME, and the metadata "factord" describes the model, as docs/formats.md says.

#ifndef FACTORD_CLI_TENSORS_SAFETENSORS_H_
#define FACTORD_CLI_TENSORS_SAFETENSORS_H_

#include <map>

#include "cli/io/files.h"
#include "cli/tensors/tensor.h"

namespace factord::cli {

// Judges by a file's first 16 bytes.
bool LooksLikeSafetensors(std::string_view head);

absl::StatusOr<TensorFile> ParseSafetensors(std::string_view bytes);

// Writes a model. The header needs the form of all ids, so the rows wait in a scratch file until
// the last has come.
class SafetensorsWriter {
 public:
  static absl::StatusOr<SafetensorsWriter> Begin(v1::Model description);

  // Takes rows whose values are in `raw`.
  absl::Status Add(const v1::Rows& rows);

  // Returns the size of the file. `path` is for errors.
  absl::StatusOr<uint64_t> Finish(std::FILE* file, const std::string& path);

 private:
  struct Extent {
    uint64_t offset;
    size_t bytes;
  };
  struct Table {
    std::vector<Extent> values;
    std::vector<Extent> ids;  // Each is a v1::Ids.
    uint64_t rows = 0;
    size_t width = 0;
    size_t longest_id = 0;  // As text.
    bool has_strings = false;
  };

  absl::StatusOr<Extent> Spill(std::string_view bytes);
  absl::StatusOr<std::string> ReadBack(Extent extent);

  v1::Model description_;
  std::map<std::string, Table> tables_;
  File scratch_;
  uint64_t spilled_ = 0;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_TENSORS_SAFETENSORS_H_
