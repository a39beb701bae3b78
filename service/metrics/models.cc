#include <algorithm>
#include <optional>

#include "engine/catalog/describe.h"
#include "service/metrics/readings.h"

namespace factord::service {
namespace {

struct ModelStats {
  Labels With(const char* name, const std::string& value) const {
    return {{"model", state.name()}, {name, value}};
  }

  v1::Model state;
  engine::Activity::Totals activity;
  std::optional<kvstore::DiskUse> disk;
  size_t waiting_workers;
  std::optional<engine::CpuFallback> cpu_fallback;
  Labels labels = {{"model", state.name()}};
};

std::optional<engine::CpuFallback> CpuFallbackOf(const engine::Model& model) {
  const absl::StatusOr<kvstore::ReadView> view = model.store().Read();
  if (!view.ok()) return std::nullopt;
  const auto learner = model.LearnerAt(*view);
  if (!learner.ok() || (*learner)->buckets() == nullptr) return std::nullopt;
  return (*learner)->buckets()->cpu_fallback();
}

void ReadSizes(const std::vector<ModelStats>& models, Readings& out) {
  const auto version =
      out.Gauge("factord_model_version", "The model's version, which each write raises.");
  const auto bytes =
      out.Gauge("factord_model_memory_bytes", "What it counts towards --max-memory.");
  const auto history =
      out.Gauge("factord_model_history_pairs", "The (user, item) pairs in its history.");
  const auto rows = out.Gauge("factord_table_rows", "The rows of a model's table.");
  for (const ModelStats& model : models) {
    version.Add(model.labels, model.state.version());
    bytes.Add(model.labels, model.state.memory_bytes());
    history.Add(model.labels, model.state.history_pairs());
    for (const v1::Table& table : model.state.tables()) {
      rows.Add(model.With("table", table.name()), table.rows());
    }
  }
}

void ReadDiskUse(const std::vector<ModelStats>& models, Readings& out) {
  const auto log = out.Gauge("factord_model_log_bytes", "The log that a restart would replay.");
  const auto written =
      out.Counter("factord_model_log_written_bytes_total", "The writes that went to its log.");
  const auto age = out.Gauge("factord_model_checkpoint_age_seconds",
                             "The age of the checkpoint that a restart would begin with.");
  for (const ModelStats& model : models) {
    if (!model.disk) continue;
    log.Add(model.labels, model.disk->log_bytes);
    written.Add(model.labels, model.disk->appended_bytes);
    age.Add(model.labels, std::max<int64_t>(0, kvstore::Now() - model.disk->checkpoint_time));
  }
}

void ReadUse(const std::vector<ModelStats>& models, Readings& out) {
  const auto examples = out.Counter("factord_model_examples_total", "What Train has learned from.");
  const auto loss = out.Counter("factord_model_loss_total", "The sum of those examples' losses.");
  const auto answers =
      out.Counter("factord_model_answers_total", "Scores and lists, by what they rest on.");
  const auto rejections =
      out.Counter("factord_model_rejections_total", "Gradients that a merger left out.");
  for (const ModelStats& model : models) {
    examples.Add(model.labels, model.activity.learned.examples);
    loss.Add(model.labels, model.activity.learned.sum);
    rejections.Add(model.labels, model.activity.rejections);
    for (const auto source : {v1::SOURCE_LEARNED, v1::SOURCE_FOLDED_IN, v1::SOURCE_FALLBACK}) {
      answers.Add(model.With("source", LastWords(v1::Source_Name(source), 1)),
                  model.activity.answers.at(source));
    }
  }
}

void ReadLearning(const std::vector<ModelStats>& models, Readings& out) {
  const auto value =
      out.Gauge("factord_model_quality",
                "How the model scored its latest events before it learned from them.");
  const auto baseline = out.Gauge("factord_model_quality_baseline",
                                  "The same for the mean label, or for popularity.");
  const auto new_pairs =
      out.Gauge("factord_model_new_pairs", "The pairs that events have added since the last Fit.");
  const auto skipped = out.Counter("factord_model_refits_skipped_total",
                                   "Automatic refits that were due and did not happen.");
  for (const ModelStats& model : models) {
    if (model.state.has_quality()) {
      const v1::Quality& quality = model.state.quality();
      const Labels labels =
          model.With("measure", LastWords(v1::Measure_Name(quality.measure()), 1));
      value.Add(labels, quality.value());
      baseline.Add(labels, quality.baseline());
    }
    if (model.state.has_refits()) {
      new_pairs.Add(model.labels, model.state.refits().new_pairs());
      skipped.Add(model.labels, model.state.refits().skipped());
    }
  }
}

struct FitResult {
  const char* measure;
  double value;
  double baseline;
};

FitResult ResultOf(const v1::Validation& held_out) {
  if (held_out.has_ndcg()) return {"ndcg", held_out.ndcg(), held_out.baseline_ndcg()};
  if (held_out.has_log_loss())
    return {"log_loss", held_out.log_loss(), held_out.baseline_log_loss()};
  return {"rmse", held_out.rmse(), held_out.baseline_rmse()};
}

void ReadLastFits(const std::vector<ModelStats>& models, Readings& out) {
  const auto time =
      out.Gauge("factord_model_fit_timestamp_seconds", "When the model's last Fit ended.");
  const auto result =
      out.Gauge("factord_model_fit_result", "How that Fit did on the rows that it held out.");
  const auto baseline =
      out.Gauge("factord_model_fit_baseline", "The same for popularity, or for the mean label.");
  for (const ModelStats& model : models) {
    if (model.state.fit_time() != 0) time.Add(model.labels, model.state.fit_time());
    if (!model.state.has_validation()) continue;
    const FitResult last = ResultOf(model.state.validation());
    result.Add(model.With("measure", last.measure), last.value);
    baseline.Add(model.With("measure", last.measure), last.baseline);
  }
}

void ReadCpuFallbacks(const std::vector<ModelStats>& models, Readings& out) {
  const auto fallbacks = out.Gauge("factord_model_cpu_fallback",
                                   "1 while the CPU does work that was meant for a GPU.");
  for (const ModelStats& model : models) {
    fallbacks.Add(model.With("reason", model.cpu_fallback ? model.cpu_fallback->reason : "none"),
                  model.cpu_fallback.has_value());
  }
}

void ReadRounds(const std::vector<ModelStats>& models, Readings& out) {
  const auto rounds = out.Counter("factord_model_rounds_total", "Rounds that have ended.");
  const auto stragglers = out.Counter("factord_model_absent_workers_total",
                                      "The stragglers that rounds ended without.");
  const auto waiting =
      out.Gauge("factord_model_waiting_workers", "Workers that wait in a round or at the barrier.");
  for (const ModelStats& model : models) {
    if (model.state.spec().sync().workers() == 0) continue;
    rounds.Add(model.With("outcome", "applied"), model.activity.rounds);
    rounds.Add(model.With("outcome", "failed"), model.activity.failed_rounds);
    stragglers.Add(model.labels, model.activity.stragglers);
    waiting.Add(model.labels, model.waiting_workers);
  }
}

}  // namespace

void ReadModels(const engine::Catalog& catalog, Readings& readings) {
  const auto models = catalog.List();
  readings.Gauge("factord_models", "The number of models.").Add({}, models.size());
  const auto states = readings.Gauge("factord_model_state", "1 for the state that a model is in.");
  std::vector<ModelStats> readable;
  for (const auto& model : models) {
    absl::StatusOr<v1::Model> state = engine::Describe(catalog, *model, /*with_plans=*/false);
    if (absl::IsNotFound(state.status())) continue;  // It has just been deleted.
    if (!state.ok()) {
      state.emplace().set_name(model->name());
      state->set_state(v1::MODEL_STATE_DAMAGED);
    }
    ModelStats measured{*std::move(state), model->activity()->totals(), model->store().disk_use(),
                        model->rounds().waiting(), CpuFallbackOf(*model)};
    for (int each = v1::ModelState_MIN + 1; each <= v1::ModelState_MAX; ++each) {
      states.Add(measured.With("state", LastWords(v1::ModelState_Name(each), 2)),
                 each == measured.state.state());
    }
    if (measured.state.has_spec()) readable.push_back(std::move(measured));
  }
  for (const auto read : {ReadSizes, ReadDiskUse, ReadUse, ReadLearning, ReadLastFits,
                          ReadCpuFallbacks, ReadRounds}) {
    read(readable, readings);
  }
}

}  // namespace factord::service
