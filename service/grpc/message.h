// Decompression and parsing of gRPC messages, within the request budget.

#ifndef FACTORD_SERVICE_GRPC_MESSAGE_H_
#define FACTORD_SERVICE_GRPC_MESSAGE_H_

#include <absl/status/statusor.h>
#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstddef>

#include "service/base/request_budget.h"

namespace factord::service {

// Replaces a compressed message with its contents, and fails if they exceed `max_bytes`. gRPC
// would decompress with no limit, and one byte can expand to a thousand.
absl::Status Decompress(grpc::ByteBuffer& bytes, size_t max_bytes, Claim& claim);

// Decompresses, weighs and parses `bytes`, and frees them. Returns what `claim` then holds.
absl::StatusOr<size_t> ParseRequest(grpc::ByteBuffer& bytes, Claim& claim,
                                    google::protobuf::Message& request);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_MESSAGE_H_
