// Every user's list as a file, and the text of an item's reasons.

#ifndef FACTORD_CLI_COMMANDS_ALL_LISTS_H_
#define FACTORD_CLI_COMMANDS_ALL_LISTS_H_

#include <string>

#include "cli/commands/client_flags.h"
#include "cli/commands/table_output.h"
#include "factord/v1/model_service.pb.h"

namespace factord::cli {

// Returns text such as "next 61%, taste 39%".
std::string SharesText(const v1::Explanation& explanation);

// Returns the items that led to one, by their titles if they have any.
std::string BecauseText(const v1::Explanation& explanation);

// Writes what `request` gives each user: as CSV or Parquet with a row for each item, or as JSON
// Lines with a line for each user.
absl::Status WriteAllLists(const Target& target, v1::RecommendRequest request,
                           const TableOutput& output);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_ALL_LISTS_H_
