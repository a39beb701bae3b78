#include "cli/commands/fit_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/models.h"
#include "cli/io/output.h"
#include "status/text.h"

namespace factord::cli {
namespace {

struct HeldOutMetric {
  const char* name;
  double value;
  double baseline;
  const char* baseline_name = "mean baseline";
};

HeldOutMetric MetricOf(const v1::Validation& validation) {
  if (validation.has_ndcg())
    return {"held-out nDCG@10", validation.ndcg(), validation.baseline_ndcg(),
            "popularity baseline"};
  if (!validation.has_log_loss())
    return {"held-out RMSE", validation.rmse(), validation.baseline_rmse()};
  return {"held-out log loss", validation.log_loss(), validation.baseline_log_loss()};
}

void PrintLists(const v1::FitProgress& progress) {
  const auto& lists = progress.validation().lists();
  if (lists.empty()) return;
  TextTable table = {{}, {"HELD OUT", "NDCG@10, NEW ITEMS", "HIT RATE@10"}};
  if (lists[0].has_ndcg_with_repeats()) table[1].emplace_back("NDCG@10, WITH REPEATS");
  for (const v1::ListQuality& list : lists) {
    const bool alone = std::ranges::count(progress.signals(), list.name(), &v1::Signal::name) > 0;
    table.push_back({list.name() + (alone ? " alone" : ""), fmt::format("{:.4f}", list.ndcg()),
                     fmt::format("{:.4f}", list.hit_rate())});
    if (list.has_ndcg_with_repeats())
      table.back().push_back(fmt::format("{:.4f}", list.ndcg_with_repeats()));
  }
  PrintTable(table);
}

void PrintColumns(const v1::FitProgress& progress) {
  if (progress.columns().empty()) return;
  TextTable table = {{}, {"COLUMN", "TYPE"}};
  if (progress.has_validation())
    table[1].emplace_back(progress.validation().has_log_loss() ? "AUC LOST IF SHUFFLED"
                                                               : "RMSE ADDED IF SHUFFLED");
  for (const v1::ColumnReport& column : progress.columns()) {
    table.push_back({column.name(), TypeText(column.type(), column.reason())});
    if (column.has_importance()) table.back().push_back(fmt::format("{:.4f}", column.importance()));
  }
  PrintTable(table);
  for (const v1::ColumnReport& column : progress.columns()) {
    if (!column.gives_label_away()) continue;
    fmt::print(
        "\nColumn {} gives the label away: it alone predicts it almost perfectly.\nIf it is only "
        "known afterwards, leave it out with --ignore.\n",
        Quoted(column.name()));
  }
}

// Says which figure foretells which use of the model.
void PrintForecast(const v1::Validation& validation) {
  if (validation.lists().empty()) return;
  if (!validation.has_from_time()) {
    return fmt::print(
        "\nThe held-out pairs were drawn at random, so these figures do not foretell later "
        "events.\n");
  }
  const auto row = [](const char* use, double ndcg, double baseline, const char* command) {
    return std::vector<std::string>{use, fmt::format("{:.4f}", ndcg),
                                    fmt::format("{:.4f}", baseline), command};
  };
  TextTable table = {{},
                     {"WHAT TO EXPECT", "NDCG@10", "BESTSELLERS", "COMPARE WITH"},
                     row("if each event is sent as it comes", validation.ndcg(),
                         validation.baseline_ndcg(), "evaluate --replay")};
  if (validation.has_frozen_ndcg()) {
    table.push_back(row("if lists are made once, with no more events", validation.frozen_ndcg(),
                        validation.frozen_baseline_ndcg(), "evaluate"));
  }
  PrintTable(table);
}

}  // namespace

std::string TypeText(v1::Datatype type, const std::string& reason) {
  if (type != v1::DATATYPE_IGNORED) return ShortName(v1::Datatype_Name(type));
  return reason.empty() ? "left out" : "left out: " + reason;
}

std::string ActivityOf(const v1::Job& job) {
  const v1::FitProgress& progress = job.progress();
  if (job.state() == v1::JOB_STATE_QUEUED) return "waiting for its turn";
  if (progress.steps() > 0)
    return fmt::format("training on all rows, to step {}", Grouped(progress.steps()));
  if (progress.epochs() > 0)
    return fmt::format("training on all rows, to epoch {}", progress.epochs());
  if (progress.tower_steps() > 0) return "choosing the epochs";
  if (!progress.has_validation()) return progress.has_als() ? "choosing the settings" : "starting";
  const HeldOutMetric metric = MetricOf(progress.validation());
  return fmt::format("choosing the {}; {} {:.4f}",
                     progress.has_als()                       ? "settings"
                     : progress.validation().has_mean_score() ? "steps"
                                                              : "epochs",
                     metric.name, metric.value);
}

void PrintFitReport(const v1::Job& job, const std::string& columns,
                    const std::string& item_columns) {
  const v1::FitProgress& progress = job.progress();
  const std::string ids =
      !progress.columns().empty() ? "with " + Counted(progress.columns_size(), "column")
      : progress.users() == 0     ? fmt::format("with {} features", Grouped(progress.features()))
                              : fmt::format("from {} users and {} items", Grouped(progress.users()),
                                            Grouped(progress.items()));
  TextTable table = {{"model", fmt::format("{}, version {}", job.model(), job.version())},
                     {progress.users() == 0 ? "rows" : "pairs",
                      fmt::format("{}, {}", Grouped(progress.rows()), ids)}};
  if (!columns.empty()) table.insert(table.begin() + 1, {"columns", columns});
  if (progress.dated_events() > 0)
    table.push_back({"events", Grouped(progress.dated_events()) + " with a time"});
  if (!item_columns.empty()) table.push_back({"items file", item_columns});
  if (progress.items() > 0 && (progress.described_items() > 0 || !item_columns.empty()))
    table.push_back(
        {"details", fmt::format("of {} of those {}", Grouped(progress.described_items()),
                                Counted(progress.items(), "item"))});
  if (progress.future_rows() > 0) {
    table.push_back({"undated", Counted(progress.future_rows(), "row") +
                                    " whose time is more than a day in the future"});
  }
  if (progress.steps() == 0) {
    table.push_back({"epochs", std::to_string(progress.epochs())});
  } else {
    table.push_back({"steps", fmt::format("{}, ending in epoch {}", Grouped(progress.steps()),
                                          progress.epochs())});
  }
  if (progress.zero_rows() > 0)
    table.push_back({"left out", Counted(progress.zero_rows(), "row") + " with the label 0"});
  if (progress.cancelled_pairs() > 0) {
    table.push_back({"left out", Counted(progress.cancelled_pairs(), "pair") +
                                     " whose labels sum to 0 or less"});
  }
  if (progress.clamped_labels() > 0) table.push_back(OutliersLine(progress.clamped_labels()));
  if (progress.has_als()) {
    const std::string choice =
        progress.trials() > 0 ? fmt::format("; the best of {} tried", progress.trials()) : "";
    table.push_back({"settings", SettingsOf(progress.als()) + choice});
  }
  if (progress.has_validation()) {
    const v1::Validation& validation = progress.validation();
    const HeldOutMetric metric = MetricOf(validation);
    if (validation.has_from_time()) {
      table.push_back(
          {"held-out period", fmt::format("{} to {} UTC", TimeText(validation.from_time()),
                                          TimeText(validation.to_time()))});
    }
    table.push_back(
        {metric.name, fmt::format("{:.4f}, on {} rows", metric.value, Grouped(validation.rows()))});
    const bool has_base_rate = validation.has_mean_score() && validation.has_log_loss();
    table.push_back({has_base_rate ? "base rate's log loss" : metric.baseline_name,
                     fmt::format("{:.4f}", metric.baseline)});
    if (validation.has_auc())
      table.push_back(
          {"held-out AUC", fmt::format("{:.4f}, where the base rate has 0.5", validation.auc())});
    if (validation.has_mean_score()) {
      table.push_back({"calibration", fmt::format("mean score {:.4f}, mean label {:.4f}; a tenth "
                                                  "of the rows is off by {:.4f} on average",
                                                  validation.mean_score(), validation.mean_label(),
                                                  validation.calibration_error())});
    }
  } else {
    table.push_back({"held-out error", "none: the rows are few, or --epochs is set (0 unsets it)"});
  }
  PrintTable(table);
  PrintColumns(progress);
  PrintLists(progress);
  PrintSignals(progress.signals());
  PrintForecast(progress.validation());
  if (!job.next_job().empty())
    fmt::print(
        "\nThe model is serving. Job {} now tries to add towers, and publishes only if they "
        "help.\n",
        job.next_job());
}

}  // namespace factord::cli
