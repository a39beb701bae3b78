#include "cli/commands/all_lists.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "cli/io/csv.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "proto/json.h"

namespace factord::cli {
namespace {

void AppendCsvRow(const std::vector<std::string>& row, std::string& text) {
  AppendCsvFields(std::vector<std::string_view>(row.begin(), row.end()), /*verbatim=*/false, text);
  text.back() = '\n';
}

void AppendCsvRows(const v1::Ranking& list, std::string& text) {
  for (int place = 0; place < list.items_size(); ++place) {
    std::vector<std::string> row = {list.user(), std::to_string(place + 1), list.items(place),
                                    fmt::format("{}", list.scores(place)), list.titles(place)};
    if (place < list.explanations_size())
      row.insert(row.end(), {SharesText(list.explanations(place)),
                             absl::StrJoin(list.explanations(place).because(), "|")});
    AppendCsvRow(row, text);
  }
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
                           const std::string& format, const std::string& path) {
  const bool as_json = format.empty()
                           ? target.json || path.ends_with(".jsonl") || path.ends_with(".ndjson")
                           : format == "jsonl";
  std::vector<std::string> header = {"user", "rank", "item", "score", "title"};
  if (request.explain()) header.insert(header.end(), {"signals", "because"});
  v1::RecommendAllRequest all;
  all.set_model(target.model);
  request.clear_model();
  *all.mutable_lists() = std::move(request);

  const Client client(target);
  const auto write = [&](std::FILE* file) {
    ProgressBar bar;
    std::string text;
    if (!as_json) AppendCsvRow(header, text);
    uint64_t done = 0;
    v1::RecommendAllResponse response;
    return client.Download(all, response, [&] {
      for (const v1::Ranking& list : response.results()) {
        if (as_json) {
          text += proto::ToJson(list);
        } else {
          AppendCsvRows(list, text);
        }
      }
      done += response.results_size();
      bar.Show(
          static_cast<double>(done) / static_cast<double>(std::max<uint64_t>(response.users(), 1)),
          fmt::format("{} of {}", Grouped(done), Counted(response.users(), "user")));
      return WriteBytes(file, std::exchange(text, {}), path);
    });
  };
  return client.Retry(!IsStream(path), [&] { return WriteAtomically(path, write); });
}

}  // namespace factord::cli
