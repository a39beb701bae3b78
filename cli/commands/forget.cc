#include <absl/strings/str_join.h>

#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

struct ForgetOptions {
  std::vector<std::string> users;
  std::vector<std::string> items;
  std::string column;
  std::vector<std::string> values;
  bool exact_ids = false;
};

absl::Status Forget(const Target& target, const ForgetOptions& options) {
  const auto& [users, items, column, values, exact_ids] = options;
  v1::ForgetRequest request;
  request.set_model(target.model);
  if (!users.empty())
    RETURN_IF_ERROR(FillTextIds("--user", users, exact_ids, *request.mutable_users()));
  if (!items.empty())
    RETURN_IF_ERROR(FillTextIds("--item", items, exact_ids, *request.mutable_items()));
  request.set_column(column);
  for (const std::string& value : values) request.mutable_values()->add_strings(value);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::ForgetResponse>(request));
  if (response.pairs() + response.rows() == 0)
    fmt::print(
        stderr,
        "factord: the model has no pair or row of these; check the ids, which an fm has as "
        "the features user=ID and item=ID, and give --exact-ids if it has one such as 42.0\n");
  if (target.json) return PrintJson(response);

  TextTable table = {{"model", fmt::format("{}, version {}", response.model(), response.version())},
                     {"pairs erased", Grouped(response.pairs())},
                     {"rows erased", Grouped(response.rows())}};
  if (!response.checkpoints().empty()) {
    table.push_back({"still in", "checkpoint " + absl::StrJoin(response.checkpoints(), ", ")});
  }
  PrintTable(table);
  return absl::OkStatus();
}

}  // namespace

void AddForget(Command& program) {
  Command& command = program.AddSubcommand(
      "forget", "Erase users, items, with both their pairs, or a column's values");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<ForgetOptions>();
  AddExactIds(command.app(), options.exact_ids);
  CLI::App& group = *command.app().add_option_group("What to erase")->require_option(1, 0);
  AddRepeatableFlag(group, "--user", "ID", options.users, "A user; repeat it for more");
  AddRepeatableFlag(group, "--item", "ID", options.items, "An item; repeat it for more");
  group.add_option("--column", options.column, "A column of a table, in place of those")
      ->type_name("COLUMN");
  AddRepeatableFlag(group, "--value", "VALUE", options.values,
                    "One of its values; repeat it for more");
  command.OnRun([&] { return Forget(target, options); });
}

}  // namespace factord::cli
