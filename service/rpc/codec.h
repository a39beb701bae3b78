// Decoders from a request's bulk data to the engine's types. The results borrow from the request.

#ifndef FACTORD_SERVICE_RPC_CODEC_H_
#define FACTORD_SERVICE_RPC_CODEC_H_

#include <absl/status/statusor.h>

#include <span>
#include <string_view>
#include <vector>

#include "engine/graph/inputs.h"
#include "factord/v1/data.pb.h"
#include "factord/v1/kv_store_service.pb.h"
#include "factord/v1/model_service.pb.h"
#include "kvstore/table/read_view.h"
#include "kvstore/table/rows.h"

namespace factord::service {

// Decodes the ids. An error names them as `field`.
absl::StatusOr<std::vector<kvstore::Id>> DecodeIds(std::string_view field, const v1::Ids& ids);

absl::StatusOr<engine::Inputs> DecodeInputs(const v1::ScoreRequest& request);
absl::StatusOr<engine::Inputs> DecodeInputs(const v1::TrainRequest& request);
absl::StatusOr<engine::Inputs> DecodeInputs(const v1::FitChunk& chunk);

// Decodes the request's inputs, but not its users.
absl::StatusOr<engine::Inputs> DecodeInputs(const v1::RecommendRequest& request);

absl::StatusOr<std::vector<kvstore::TableIds>> DecodeKeys(
    const google::protobuf::RepeatedPtrField<v1::Keys>& keys, size_t max_ids);

// The entries of an Assign, a Push or an upload.
class DecodedRows {
 public:
  using Entries = google::protobuf::RepeatedPtrField<v1::Rows>;

  static absl::StatusOr<DecodedRows> Decode(std::string_view field, const Entries& entries,
                                            bool may_be_empty = false);

  // Decodes and appends one entry. An error names it as `field`.
  absl::Status Add(const std::string& field, const v1::Rows& rows);

  std::vector<kvstore::TableIds> Keys() const;

  std::vector<kvstore::TableRows> Rows() const;

  // Fails unless the tables exist and have the widths that the entries state.
  absl::Status CheckWidths(const kvstore::ReadView& view) const;

 private:
  struct Entry {
    const v1::Rows* rows;
    std::vector<kvstore::Id> ids;
    std::span<const float> values;
  };

  std::vector<Entry> entries_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_CODEC_H_
