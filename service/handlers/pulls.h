// The handlers that read rows.

#ifndef FACTORD_SERVICE_HANDLERS_PULLS_H_
#define FACTORD_SERVICE_HANDLERS_PULLS_H_

#include <span>

#include "engine/exec/score.h"
#include "factord/v1/kv_store_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status Pull(const Context& context, const v1::PullRequest& request,
                  v1::PullResponse& response);
std::unique_ptr<Download> OpenPullAll(const Context& context, const v1::PullAllRequest& request);

// The rows of more ids would not fit into a reply, however narrow they are.
inline constexpr size_t kMaxPulledIds = engine::kMaxReplyFloats / 2;

// Fails unless the tables exist and the rows fit into a reply.
absl::Status CheckPull(const kvstore::ReadView& view, std::span<const kvstore::TableIds> keys);

// Runs CheckPull, and then adds an entry of rows for each of `keys`.
absl::Status PullRows(const kvstore::ReadView& view, std::span<const kvstore::TableIds> keys,
                      bool raw, google::protobuf::RepeatedPtrField<v1::Rows>& entries);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_PULLS_H_
