// The encoding of a catalogue into the fields of requests.

#ifndef FACTORD_CLI_CLIENT_DETAILS_H_
#define FACTORD_CLI_CLIENT_DETAILS_H_

#include <vector>

#include "cli/read/catalogue.h"
#include "factord/v1/model_service.pb.h"

namespace factord::cli {

using ItemList = google::protobuf::RepeatedPtrField<v1::Item>;

// Takes the catalogue's items, in parts that each suit one message. It checks them all first, so
// that a bad item changes nothing.
absl::StatusOr<std::vector<ItemList>> TakeItems(Catalogue& catalogue);

}  // namespace factord::cli

#endif  // FACTORD_CLI_CLIENT_DETAILS_H_
