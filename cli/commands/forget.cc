#include <absl/strings/str_join.h>

#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

absl::Status Forget(const Target& target, const std::vector<std::string>& users,
                    const std::vector<std::string>& items, bool exact_ids) {
  v1::ForgetRequest request;
  request.set_model(target.model);
  if (!users.empty())
    RETURN_IF_ERROR(FillTextIds("--user", users, exact_ids, *request.mutable_users()));
  if (!items.empty())
    RETURN_IF_ERROR(FillTextIds("--item", items, exact_ids, *request.mutable_items()));
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::ForgetResponse>(request));
  if (response.pairs() + response.rows() == 0)
    fmt::print(
        stderr,
        "factord: the model has no pair or row of these; check the ids, which an fm has as "
        "the features user=ID and item=ID, and give --exact-ids if it has one such as 42.0\n");
  if (target.json) return PrintJson(response);

  TextTable table = {{"model", fmt::format("{}, version {}", target.model, response.version())},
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
  Command& command =
      program.AddSubcommand("forget", "Erase users, items, or with both their pairs");
  const Target& target = AddModelFlags(command);
  auto& users = command.NewOptions<std::vector<std::string>>();
  auto& items = command.NewOptions<std::vector<std::string>>();
  auto& exact_ids = command.NewOptions(false);
  AddExactIds(command.app(), exact_ids);
  CLI::App& group = *command.app().add_option_group("What to erase")->require_option(1, 0);
  AddRepeatableFlag(group, "--user", "ID", users, "A user; repeat it for more");
  AddRepeatableFlag(group, "--item", "ID", items, "An item; repeat it for more");
  command.OnRun([&] { return Forget(target, users, items, exact_ids); });
}

}  // namespace factord::cli
