// The limits on items' details. The server enforces them, and the command line checks them before
// it sends anything.

#ifndef FACTORD_PROTO_ITEM_LIMITS_H_
#define FACTORD_PROTO_ITEM_LIMITS_H_

#include <absl/status/status.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "factord/v1/model_service.pb.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::proto {

inline constexpr int kMaxTags = 64;  // An item can have as many again from its attributes.
inline constexpr size_t kMaxTagBytes = 256;

// Checks the number and the lengths of `tags`. An error calls them `field`.
inline absl::Status CheckTags(std::string_view field,
                              const google::protobuf::RepeatedPtrField<std::string>& tags) {
  if (tags.size() > kMaxTags)
    return InvalidArgument("{} has {} entries, and the limit is {}", field, tags.size(), kMaxTags);
  for (int i = 0; i < tags.size(); ++i) {
    if (!tags[i].empty() && tags[i].size() <= kMaxTagBytes) continue;
    return InvalidArgument("{}[{}] has {} bytes; a tag has from 1 to {}", field, i, tags[i].size(),
                           kMaxTagBytes);
  }
  return absl::OkStatus();
}

// Checks every field of `item` except its id.
inline absl::Status CheckDetails(const v1::Item& item) {
  constexpr size_t kMaxTitleBytes = 1024;
  if (item.title().size() > kMaxTitleBytes) {
    return InvalidArgument("title has {} bytes, and the limit is {}", item.title().size(),
                           kMaxTitleBytes);
  }
  if (item.remove_tags() && !item.tags().empty())
    return InvalidArgument("it has tags and remove_tags; give one");
  int values = 0;
  for (const v1::Attribute& attribute : item.attributes()) {
    if (attribute.name().empty() || attribute.name().find('=') != std::string::npos)
      return InvalidArgument("an attribute's name is empty, or has an equals sign");
    values += attribute.values_size();
    for (const std::string& value : attribute.values()) {
      if (!value.empty() && attribute.name().size() + value.size() < kMaxTagBytes) continue;
      return InvalidArgument("the attribute {} has an empty value, or makes a tag of over {} bytes",
                             Quoted(attribute.name()), kMaxTagBytes);
    }
  }
  if (std::max(values, item.attributes_size()) > kMaxTags)
    return InvalidArgument("it has {} attributes with {} values, and the limit of each is {}",
                           item.attributes_size(), values, kMaxTags);
  return CheckTags("tags", item.tags());
}

}  // namespace factord::proto

#endif  // FACTORD_PROTO_ITEM_LIMITS_H_
