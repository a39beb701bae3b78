// Estimates of the memory that a request will take once parsed, made without parsing it. Two bytes
// of a request can become an object of a hundred, so its size says little.

#ifndef FACTORD_PROTO_WEIGHT_H_
#define FACTORD_PROTO_WEIGHT_H_

#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstddef>
#include <string_view>

namespace factord::proto {

// A request's estimated memory in bytes, not counting its unparsed text.
struct Weight {
  size_t parsed = 0;   // The message, and a handler's lists of its ids and entries.
  size_t parsing = 0;  // The peak while it is being parsed.
};

// Both weigh a request of `type`. They fail with RESOURCE_EXHAUSTED at a list that is longer than
// any valid request has. A request that they accept may still fail to parse.
absl::StatusOr<Weight> WeighBinary(google::protobuf::io::ZeroCopyInputStream& input,
                                   const google::protobuf::Descriptor& type);
absl::StatusOr<Weight> WeighJson(std::string_view json, const google::protobuf::Descriptor& type);

}  // namespace factord::proto

#endif  // FACTORD_PROTO_WEIGHT_H_
