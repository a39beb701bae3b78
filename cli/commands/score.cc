#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

struct ScoreOptions {
  std::string user;
  std::vector<std::string> items;
  uint64_t min_version = 0;
  bool exact_ids = false;
};

absl::Status Score(const Target& target, const ScoreOptions& options) {
  const std::vector<std::string>& items = options.items;
  const Client client(target);
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  Batch batch;
  ASSIGN_OR_RETURN(batch.users, ParseIds("the user", {options.user}, options.exact_ids));
  ASSIGN_OR_RETURN(batch.items, ParseIds("an item", items, options.exact_ids));
  if (model.row_form().pairs_as_features()) {
    const FeatureColumns columns = FeatureColumns::ForPairs();
    for (size_t i = 0; i < items.size(); ++i) {
      ASSIGN_OR_RETURN(const Features row, columns.FeaturesOf(batch.users[0], batch.items[i]));
      batch.features.AddRow(row);
    }
  }
  v1::ScoreRequest request;
  request.set_model(target.model);
  request.set_min_version(options.min_version);
  FillInputs(batch, request);
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::ScoreResponse>(request));
  if (target.json) return PrintJson(response);
  if (response.scores_size() != std::ssize(items)) {
    return FailedPrecondition("the model gives several scores for each item; use --json");
  }

  TextTable table = {{"ITEM", "SCORE", "SOURCE"}};
  for (int i = 0; i < response.scores_size(); ++i) {
    table.push_back({items[i], fmt::format("{:.4f}", response.scores(i)),
                     ShortName(v1::Source_Name(response.sources(i)))});
  }
  PrintTable(table);
  return absl::OkStatus();
}

}  // namespace

void AddScore(Command& program) {
  Command& command = program.AddSubcommand("score", "Score items for a user");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<ScoreOptions>();
  CLI::App& app = command.app();
  AddMinVersion(app, options.min_version);
  AddExactIds(app, options.exact_ids);
  app.add_option("USER", options.user, "The user's id")->required();
  app.add_option("ITEM", options.items, "The items' ids")->required();
  command.OnRun([&] { return Score(target, options); });
}

}  // namespace factord::cli
