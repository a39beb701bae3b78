// The reader of MXNet's .params files.

#ifndef FACTORD_CLI_TENSORS_PARAMS_H_
#define FACTORD_CLI_TENSORS_PARAMS_H_

#include "cli/tensors/tensor.h"

namespace factord::cli {

// Judges by a file's first 16 bytes.
bool LooksLikeParams(std::string_view head);

// Reads what MXNet's nd.save, save_checkpoint and save_parameters write: dense and row-sparse
// arrays, in every version of the record.
absl::StatusOr<TensorFile> ParseParams(std::string_view bytes);

}  // namespace factord::cli

#endif  // FACTORD_CLI_TENSORS_PARAMS_H_
