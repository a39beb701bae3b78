#include "cli/commands/all_lists.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "cli/io/files.h"
#include "cli/io/output.h"
#include "proto/json.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

std::vector<ParquetColumn> ColumnsOfLists(bool explained) {
  using Holds = ParquetColumn::Holds;
  std::vector<ParquetColumn> columns = {{"user"},
                                        {"rank", nullptr, Holds::kInt32},
                                        {"item"},
                                        {"score", nullptr, Holds::kFloat32},
                                        {"title"}};
  if (explained) columns.insert(columns.end(), {{"signals"}, {"because"}});
  return columns;
}

absl::Status AddList(const v1::Ranking& list, size_t width, RowWriter& writer) {
  for (int place = 0; place < list.items_size(); ++place) {
    std::vector<std::string> row = {list.user(), std::to_string(place + 1), list.items(place),
                                    fmt::format("{}", list.scores(place)), list.titles(place)};
    if (place < list.explanations_size())
      row.insert(row.end(), {SharesText(list.explanations(place)),
                             absl::StrJoin(list.explanations(place).because(), "|")});
    row.resize(width);
    RETURN_IF_ERROR(writer.Add(std::vector<std::string_view>(row.begin(), row.end()), {}));
  }
  return absl::OkStatus();
}

}  // namespace

std::string SharesText(const v1::Explanation& explanation) {
  std::vector<std::string> shares;
  for (const v1::ScorePart& part : explanation.parts()) {
    if (const auto percent = std::lround(100 * part.share()); percent > 0)
      shares.push_back(fmt::format("{} {}%", part.signal(), percent));
  }
  return absl::StrJoin(shares, ", ");
}

std::string BecauseText(const v1::Explanation& explanation) {
  std::vector<std::string> names(explanation.because().begin(), explanation.because().end());
  for (int i = 0; i < explanation.because_titles_size(); ++i) {
    if (!explanation.because_titles(i).empty()) names[i] = explanation.because_titles(i);
  }
  return absl::StrJoin(names, "; ");
}

absl::Status WriteAllLists(const Target& target, v1::RecommendRequest request,
                           const TableOutput& output) {
  const bool as_json = output.Format().empty() ? target.json : output.Format() == "jsonl";
  const std::vector<ParquetColumn> columns = ColumnsOfLists(request.explain());
  v1::RecommendAllRequest all;
  all.set_model(target.model);
  request.clear_model();
  *all.mutable_lists() = std::move(request);

  const Client client(target);
  const auto write = [&](std::FILE* file) -> absl::Status {
    std::unique_ptr<RowWriter> table;
    if (!as_json) {
      ASSIGN_OR_RETURN(table, output.OpenWriter(file, columns));
    }
    ProgressBar bar;
    uint64_t done = 0;
    v1::RecommendAllResponse response;
    RETURN_IF_ERROR(client.Download(all, response, [&] {
      for (const v1::Ranking& list : response.results()) {
        RETURN_IF_ERROR(as_json ? WriteBytes(file, proto::ToJson(list), output.path)
                                : AddList(list, columns.size(), *table));
      }
      done += response.results_size();
      bar.Show(
          static_cast<double>(done) / static_cast<double>(std::max<uint64_t>(response.users(), 1)),
          fmt::format("{} of {}", Grouped(done), Counted(response.users(), "user")));
      return as_json ? absl::OkStatus() : table->Flush();
    }));
    return as_json ? absl::OkStatus() : table->Close();
  };
  return client.Retry(!IsStream(output.path), [&] { return WriteAtomically(output.path, write); });
}

}  // namespace factord::cli
