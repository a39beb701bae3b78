// From rows and ids, as users give them, to the fields of requests.

#ifndef FACTORD_CLI_CLIENT_ROWS_H_
#define FACTORD_CLI_CLIENT_ROWS_H_

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "cli/read/row_reader.h"
#include "factord/v1/model_service.pb.h"

namespace factord::cli {

// Has the reader give what a model of this spec takes, if it can. Only a model that ranks can do
// without labels.
absl::Status ReadFor(const v1::ModelSpec& spec, RowReader& reader);

// The same, for rows that the model is to learn from.
absl::Status ReadForLearning(const v1::ModelSpec& spec, RowReader& reader);

// As integers if they all are. Reuses what `ids` has allocated.
void FillIds(const IdColumn& column, v1::Ids& ids);

// Reads ids from the command line as a file's are read. `what` is for the error.
absl::StatusOr<IdColumn> ParseIds(std::string_view what, const std::vector<std::string>& texts,
                                  bool exact);
absl::Status FillTextIds(std::string_view what, const std::vector<std::string>& texts, bool exact,
                         v1::Ids& ids);

v1::Input FeaturesInput(const Features& features);

// For a ScoreRequest, a TrainRequest or a FitChunk.
template <typename Request>
void FillInputs(const Batch& batch, Request& request) {
  request.clear_inputs();
  if (batch.features.sizes.empty()) {
    FillIds(batch.users, *request.mutable_users());
    FillIds(batch.items, *request.mutable_items());
  } else {
    *request.add_inputs() = FeaturesInput(batch.features);
  }
}

template <typename Request>
void FillRows(const Batch& batch, Request& request) {
  FillInputs(batch, request);
  request.mutable_labels()->Assign(batch.labels.begin(), batch.labels.end());
}

}  // namespace factord::cli

#endif  // FACTORD_CLI_CLIENT_ROWS_H_
