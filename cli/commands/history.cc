#include "cli/client/rows.h"

#include <cmath>
#include <map>
#include "cli/commands/client_flags.h"
#include "cli/commands/command.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "status/text.h"

namespace factord::cli {
namespace {

struct HistoryOptions {
  std::string user;
  uint64_t min_version = 0;
  bool exact_ids = false;
};

// Prints a row for each event, oldest first, after one for each pair that has none.
void PrintHistory(const v1::GetHistoryResponse& history) {
  std::multimap<double, std::vector<std::string>> rows;
  for (const v1::HistoryEntry& entry : history.entries()) {
    const auto add = [&](const v1::HistoryEvent& event) {
      rows.insert({event.has_time() ? event.time() : -HUGE_VAL,
                   {event.has_time() ? TimeText(event.time()) : "", event.type(), entry.item(),
                    fmt::format("{:g}", entry.label()), entry.title()}});
    };
    if (entry.events().empty()) add({});
    for (const v1::HistoryEvent& event : entry.events()) add(event);
  }
  TextTable table = {{"TIME, UTC", "EVENT", "ITEM", "PAIR'S LABEL", "TITLE"}};
  for (auto& [time, row] : rows) table.push_back(std::move(row));
  PrintTable(table);
}

absl::Status History(const Target& target, const HistoryOptions& options) {
  v1::Ids user;
  RETURN_IF_ERROR(FillTextIds("the user", {options.user}, options.exact_ids, user));
  v1::GetHistoryRequest request;
  request.set_model(target.model);
  request.set_user(user.ints().empty() ? user.strings(0) : std::to_string(user.ints(0)));
  request.set_min_version(options.min_version);
  request.set_page_size(1000);
  ASSIGN_OR_RETURN(const auto history,
                   Client(target).CallForAllPages<v1::GetHistoryResponse>(request));
  if (target.json) return PrintJson(history);
  if (history.entries().empty()) {
    fmt::print(stderr, "factord: {} has no history of the user {}\n", history.model(),
               Quoted(request.user()));
  } else {
    PrintHistory(history);
  }
  return absl::OkStatus();
}

}  // namespace

void AddHistory(Command& program) {
  Command& command =
      program.AddSubcommand("history", "Show all that a model's history has of a user");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<HistoryOptions>();
  AddMinVersion(command.app(), options.min_version);
  AddExactIds(command.app(), options.exact_ids);
  command.app().add_option("USER", options.user, "The user's id")->required();
  command.OnRun([&] { return History(target, options); });
}

}  // namespace factord::cli
