#include "proto/weight.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string>

#include "factord/v1/kv_store_service.pb.h"
#include "factord/v1/model_service.pb.h"
#include "proto/json.h"
#include "tests/support/testing.h"

namespace factord::proto {
namespace {

absl::StatusOr<Weight> WeighBytes(const std::string& bytes,
                                  const google::protobuf::Descriptor& type) {
  google::protobuf::io::ArrayInputStream input(bytes.data(), static_cast<int>(bytes.size()));
  return WeighBinary(input, type);
}

TEST(WeightTest, BothFormsWeighAboutWhatTheMessageTakes) {
  v1::TrainRequest request;
  v1::Bags& bags = *request.add_inputs()->mutable_bags();
  for (int i = 0; i < 4096; ++i) {
    request.mutable_users()->add_strings("a user with a long name");
    request.mutable_items()->add_ints(i);
    request.add_labels(1);
    bags.add_sizes(i);
  }
  const size_t taken = request.SpaceUsedLong();
  const auto& type = *request.GetDescriptor();
  for (const Weight weight : {Must(WeighBytes(request.SerializeAsString(), type)),
                              Must(WeighJson(ToJson(request), type))}) {
    EXPECT_GE(weight.parsed, taken);
    EXPECT_LE(weight.parsed, 2 * taken);
  }
}

TEST(WeightTest, AListMayReachItsLimitAndNotPassIt) {
  v1::UpdateItemsRequest request;
  const auto& type = *request.GetDescriptor();
  while (request.items_size() < 65536) request.add_items()->set_id("a");
  Must(WeighBytes(request.SerializeAsString(), type));
  Must(WeighJson(ToJson(request), type));
  request.add_items()->set_id("a");
  const auto too_long = Fails(Code::kResourceExhausted, "items has over 65536 entries");
  EXPECT_THAT(WeighBytes(request.SerializeAsString(), type).status(), too_long);
  EXPECT_THAT(WeighJson(ToJson(request), type).status(), too_long);
}

TEST(WeightTest, UnknownFieldsOfEveryFormCount) {
  const auto& type = *v1::PullRequest::descriptor();
  // A number, a string, a group with a number in it, and a known field in the wrong form.
  for (const std::string bytes : {"\x78\x01", "\x7a\x01z", "\x7b\x08\x01\x7c", "\x10\x01"}) {
    EXPECT_GT(Must(WeighBytes(bytes, type)).parsed, 16);
    EXPECT_TRUE(v1::PullRequest().ParseFromString(bytes));
  }
}

TEST(WeightTest, MalformedBytesAreRefused) {
  for (const std::string bytes : {"\x0a\x05z", "\x7c", "\xff\xff"}) {
    EXPECT_THAT(WeighBytes(bytes, *v1::PullRequest::descriptor()).status(),
                Fails(Code::kInvalidArgument, "no valid PullRequest"));
  }
}

}  // namespace
}  // namespace factord::proto
