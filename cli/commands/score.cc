#include "cli/client/client.h"
#include "cli/client/rows.h"
#include "cli/commands/commands.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {

absl::Status Score(const Target& target, const std::string& user,
                   const std::vector<std::string>& items) {
  const Client client(target);
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  Batch batch;
  ASSIGN_OR_RETURN(batch.users, ParseIds("the user", {user}, target.exact_ids));
  ASSIGN_OR_RETURN(batch.items, ParseIds("an item", items, target.exact_ids));
  if (model.spec().kind() == v1::KIND_FM) {
    const FeatureColumns columns = FeatureColumns::ForPairs();
    for (size_t i = 0; i < items.size(); ++i) {
      ASSIGN_OR_RETURN(const Features row, columns.FeaturesOf(batch.users[0], batch.items[i]));
      batch.features.AddRow(row);
    }
  }
  v1::ScoreRequest request;
  request.set_model(target.model);
  request.set_min_version(target.min_version);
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

}  // namespace factord::cli
