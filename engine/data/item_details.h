// The stored form of an item's details: one blob that holds a v1::Item without its id.

#ifndef FACTORD_ENGINE_DATA_ITEM_DETAILS_H_
#define FACTORD_ENGINE_DATA_ITEM_DETAILS_H_

#include <string_view>

#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// Parses an item's blob, which is empty if it has no details. `available` is present only if false.
inline v1::Item ParseDetails(std::string_view blob) {
  v1::Item details;
  if (!details.ParseFromArray(blob.data(), static_cast<int>(blob.size()))) details.Clear();
  return details;
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_ITEM_DETAILS_H_
