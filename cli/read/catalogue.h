#ifndef FACTORD_CLI_READ_CATALOGUE_H_
#define FACTORD_CLI_READ_CATALOGUE_H_

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/read/attributes.h"
#include "cli/read/read_options.h"

namespace factord::cli {

// What the file does not say is absent. Empty fields of tags say that there are none.
struct ItemDetails {
  std::string id;
  std::optional<std::string> title;
  std::optional<std::vector<std::string>> tags;
  std::optional<bool> available;
  std::vector<Attribute> attributes;  // With up to 64 values in all.
};

struct Catalogue {
  std::string name;     // The file's.
  std::string columns;  // Such as `id from "sku", tags from "genres" split at "|"`.
  size_t rows = 0;
  std::vector<ItemDetails> items;  // In the order of their first rows.
};

// Reads a whole table of items. The rows of one id are merged: it gets the first
// title and all the tags, and is available if any row says so. Errors name the file and the line.
absl::StatusOr<Catalogue> ReadCatalogue(const ReadOptions& options);

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_CATALOGUE_H_
