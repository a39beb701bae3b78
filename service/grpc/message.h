// From the bytes of a gRPC message to a request, within the budget.

#ifndef FACTORD_SERVICE_GRPC_MESSAGE_H_
#define FACTORD_SERVICE_GRPC_MESSAGE_H_

#include <absl/status/statusor.h>
#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstddef>

#include "service/base/request_budget.h"

namespace factord::service {

// Replaces a compressed message with its contents, unless they have over `most_bytes`. gRPC would
// do so with no limit, and a thousand bytes can come of one.
absl::Status Decompress(grpc::ByteBuffer& bytes, size_t most_bytes, Claim& claim);

// Decompresses, weighs and parses `bytes`, and frees them. Returns what `claim` then holds.
absl::StatusOr<size_t> ParseRequest(grpc::ByteBuffer& bytes, Claim& claim,
                                    google::protobuf::Message& request);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_MESSAGE_H_
