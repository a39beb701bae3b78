#include "engine/gradient/fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <random>

#include "engine/data/labels.h"
#include "engine/data/spec.h"
#include "engine/data/split.h"
#include "engine/eval/rank_validator.h"
#include "engine/eval/validator.h"
#include "engine/exec/score.h"
#include "engine/gradient/epoch.h"
#include "engine/gradient/event_steps.h"
#include "engine/gradient/negatives.h"
#include "engine/gradient/quantities.h"
#include "engine/gradient/shared_sampler.h"
#include "engine/graph/loss.h"
#include "kvstore/update/assign.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Contents;
using kvstore::ReadView;

// The search ends once it has failed to beat the best error by the share kMinGain for both this
// many epochs and this many steps. An interaction can take hundreds of steps to show, which on few
// rows is many epochs.
constexpr int kMaxSearchEpochs = 200;
constexpr size_t kPatienceEpochs = 4;
constexpr size_t kPatienceSteps = 1000;
constexpr double kMinGain = 1e-4;

absl::Status StartAtPopularity(const GradientLearner& learner, const PairRows& pairs,
                               std::span<const Example> examples, Contents& contents) {
  std::vector<float> log_counts(pairs.items().size(), 1);
  for (const Example& example : examples) ++log_counts[example.second];
  for (float& count : log_counts) count = std::log(count);
  const auto rows = learner.RowsForPopularity(pairs, log_counts);
  std::vector<kvstore::TableRows> entries;
  for (const auto& [table, some] : rows) {
    if (!IsFrozen(learner.spec(), table)) entries.push_back({table, some.ids, some.values});
  }
  ASSIGN_OR_RETURN(const auto batch, kvstore::PrepareAssign(ReadView(contents), entries));
  return contents.Apply(batch);
}

absl::StatusOr<v1::Validation> ValidateRanks(const RankValidator& validator, const Learner& learner,
                                             const Contents& contents, const PairRows& rows) {
  const ReadView view(contents);
  ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner.OpenRetriever(view));
  const Retriever& model = *retriever;
  Factors users(validator.judged().size(), model.width());
  for (size_t i = 0; i < users.rows(); ++i) {
    const kvstore::Id user = rows.users()[validator.judged()[i]];
    ASSIGN_OR_RETURN(const std::vector<Query> queries, model.QueriesOf({&user, 1}));
    std::ranges::copy(queries[0].vector, users.Row(i).begin());
  }
  Factors items(rows.items().size(), model.width());
  std::vector<float> biases(items.rows());
  std::vector<float> room;
  for (size_t i = 0; i < items.rows(); ++i) {
    const kvstore::Slot slot = model.items().index().Find(rows.items()[i]);
    if (slot == kvstore::kNoSlot) continue;
    std::ranges::copy(model.FeaturesAt(slot, room), items.Row(i).begin());
    biases[i] = model.BiasAt(slot);
  }
  return validator.Judge(users, items, biases);
}

class GradientFit {
 public:
  GradientFit(const GradientLearner& learner, const FitContext& context)
      : context_(context),
        learner_(learner),
        rows_(context.rows),
        ranked_(learner.ranks() ? context.pairs : nullptr),
        examples_(rows_.Examples()),
        other_bytes_(context.memory.bytes() + 2 * examples_.size() * sizeof(Example)),
        random_(learner_.spec().seed()),
        progress_(rows_.Counted()) {}

  absl::StatusOr<Contents> Run() {
    for (Example& example : examples_) {
      RETURN_IF_ERROR(PrepareLabels(learner_.graph(), {&example.label, 1}));
    }
    if (learner_.clamps_outliers()) progress_.set_clamped_labels(ClampLabels(examples_));
    if (StepsPerEvent()) RETURN_IF_ERROR(SurveyQuantities());
    RETURN_IF_ERROR(BindGraph());
    ASSIGN_OR_RETURN(const int epochs, ChooseEpochs());
    // The epochs decide the result, whether they were given or chosen.
    random_.seed(learner_.spec().seed());
    progress_.set_epochs(epochs);
    const double start = progress_.fraction();
    ASSIGN_OR_RETURN(Contents contents, Untrained(examples_));
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      const double fraction = std::lerp(start, 1.0, static_cast<double>(epoch) / epochs);
      RETURN_IF_ERROR(TrainEpoch(contents, examples_, fraction));
    }
    return contents;
  }

 private:
  bool StepsPerEvent() const { return learner_.spec().step() == v1::STEP_PER_EVENT; }

  bool SharesNegatives() const { return learner_.spec().loss() == v1::LOSS_SAMPLED_SOFTMAX; }

  absl::Status BindGraph() {
    ASSIGN_OR_RETURN(bound_, learner_.FindGraph());
    if (!SharesNegatives()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Graph graph,
                     CompileSharedNegatives(learner_.towers(), SharedSampler::kNegatives));
    own_graph_ = std::make_unique<Buckets>(Buckets::Graphs{{"", std::move(graph)}},
                                           learner_.buckets()->placement());
    ASSIGN_OR_RETURN(bound_, own_graph_->Bind(""));
    return absl::OkStatus();
  }

  absl::Status SurveyQuantities() {
    QuantitySurvey survey(learner_.graph());
    for (size_t done = 0; survey.has_inputs() && done < examples_.size();) {
      const std::span<const Example> batch = BatchAt(examples_, done);
      survey.Add(rows_.InputsOf(batch), batch.size());
      done += batch.size();
    }
    ASSIGN_OR_RETURN(units_, survey.Units());
    return absl::OkStatus();
  }

  absl::StatusOr<int> ChooseEpochs() {
    const int given = learner_.spec().epochs();
    const int fixed = given > 0 ? given : kEpochsWithoutSplit;
    if (examples_.size() < kMinRowsToSplit || (given > 0 && !context_.validates)) return fixed;

    const uint64_t seed = learner_.spec().seed();
    Split split = ranked_ == nullptr ? SplitForRating(examples_, seed)
                                     : SplitForRanking(examples_, ranked_->items().size(), seed);
    if (split.held_out.empty()) return fixed;
    std::optional<RankValidator> ranks;
    if (ranked_ != nullptr) ranks.emplace(split, ranked_->users().size(), ranked_->items().size());
    const std::span<Example> training = split.training;
    ASSIGN_OR_RETURN(Contents contents, Untrained(training));

    const auto patience = static_cast<int>(
        std::max(kPatienceEpochs, kPatienceSteps * learner_.spec().batch_size() / training.size()));
    int best = 0;
    for (int epoch = 1; epoch <= (given > 0 ? given : std::min(best + patience, kMaxSearchEpochs));
         ++epoch) {
      // How long the search takes is unknown, so it only ever nears half way.
      RETURN_IF_ERROR(TrainEpoch(contents, training, (1 - std::pow(0.9, epoch)) / 2));
      if (epoch < given) continue;
      ASSIGN_OR_RETURN(const v1::Validation result,
                       ranks ? ValidateRanks(*ranks, learner_, contents, *ranked_)
                             : Validate(contents, split.held_out));
      if (best == 0 || ErrorOf(result) < ErrorOf(progress_.validation()) * (1 - kMinGain)) {
        best = epoch;
        *progress_.mutable_validation() = result;
      }
    }
    return best;
  }

  // Returns a new model that knows only the scales of the examples' labels and quantities.
  absl::StatusOr<Contents> Untrained(std::span<const Example> examples) const {
    ASSIGN_OR_RETURN(Contents contents, context_.untrained(LabelsOf(examples)));
    RETURN_IF_ERROR(SharesNegatives() ? StartAtPopularity(learner_, *ranked_, examples, contents)
                                      : StartAtTheMean(learner_, contents));
    RETURN_IF_ERROR(contents.Apply(units_));
    return contents;
  }

  std::span<const Example> BatchAt(std::span<const Example> examples, size_t begin) const {
    return examples.subspan(
        begin, std::min<size_t>(learner_.spec().batch_size(), examples.size() - begin));
  }

  // Trains one epoch, and advances the progress to `fraction`.
  absl::Status TrainEpoch(Contents& contents, std::span<Example> examples, double fraction) {
    std::shuffle(examples.begin(), examples.end(), random_);
    ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(ReadView(contents)));
    const EventSteps steps(learner_, learner_.graph(), statistics);
    std::optional<SharedSampler> shared;
    if (SharesNegatives()) shared.emplace(*ranked_, examples);
    const size_t whole = BatchAt(examples, 0).size();
    const size_t batches = whole == 0 ? 0 : (examples.size() - 1) / whole + 1;
    const auto make_batch = [&](size_t index) -> absl::StatusOr<FitBatch> {
      const std::span<const Example> some = BatchAt(examples, index * whole);
      FitBatch batch;
      if (shared) {
        batch = {shared->InputsOf(some, random_), LabelsOf(some)};
      } else {
        ASSIGN_OR_RETURN(batch, Within("batch_size", BatchOf(some)));
      }
      RETURN_IF_ERROR(Within("batch_size", batch.inputs.CheckForScoring(bound_->graph).status()));
      if (!StepsPerEvent()) return batch;
      batch.weight = static_cast<float>(some.size()) / static_cast<float>(whole);
      ASSIGN_OR_RETURN(batch.scales,
                       steps.ScaleForFit(ReadView(contents), batch.inputs, batch.labels));
      return batch;
    };
    const double start = progress_.fraction();
    absl::Status stopped;
    const auto on_step = [&](size_t index) {
      RETURN_IF_ERROR(context_.memory.RaiseTo(other_bytes_ + contents.bytes()));
      progress_.set_fraction(std::lerp(
          start, fraction, static_cast<double>(index + 1) / static_cast<double>(batches)));
      return stopped = context_.observer(progress_);
    };
    const absl::Status status = engine::TrainEpoch(
        learner_.spec(), *bound_, {batches, make_batch, on_step, learner_.row_decay()}, contents);
    return stopped.ok() && absl::IsInvalidArgument(status) ? Within("the fit diverged", status)
                                                           : status;
  }

  // To rank, each example has negatives of its own.
  absl::StatusOr<FitBatch> BatchOf(std::span<const Example> examples) {
    Inputs inputs = rows_.InputsOf(examples);
    if (ranked_ == nullptr) return FitBatch{std::move(inputs), LabelsOf(examples)};
    const auto draw = [this](size_t /*event*/) {
      return ranked_->items()[random_() % ranked_->items().size()];
    };
    ASSIGN_OR_RETURN(const Inputs pairs, WithNegatives(learner_, inputs, draw));
    for (const char* name : {kUsers, kItems}) inputs.Set(name, pairs.all().at(name));
    return FitBatch{std::move(inputs),
                    {pairs.values(kLabels).begin(), pairs.values(kLabels).end()}};
  }

  absl::StatusOr<v1::Validation> Validate(const Contents& contents,
                                          std::span<const Example> examples) const {
    ASSIGN_OR_RETURN(const v1::LabelSummary seen, ReadLabelSummary(ReadView(contents)));
    Validator validator(seen, learner_.graph().loss);
    for (size_t done = 0; done < examples.size();) {
      const std::span<const Example> batch = BatchAt(examples, done);
      const Inputs inputs = rows_.InputsOf(batch);
      ASSIGN_OR_RETURN(const Scores scores, learner_.Score(ReadView(contents), inputs));
      for (size_t i = 0; i < batch.size(); ++i) validator.Add(scores.values[i], batch[i].label);
      done += batch.size();
    }
    return validator.Result();
  }

  const FitContext& context_;
  const GradientLearner& learner_;
  const Dataset& rows_;
  const PairRows* const ranked_;  // The same rows, if the task is to rank.
  std::vector<Example> examples_;
  const size_t other_bytes_;  // All of the charge but the model's rows.
  std::mt19937_64 random_;
  v1::FitProgress progress_;
  kvstore::WriteBatch units_;           // Of the quantities.
  std::unique_ptr<Buckets> own_graph_;  // If it does not train the learner's.
  const BoundGraph* bound_ = nullptr;
};

}  // namespace

absl::Status StartAtTheMean(const GradientLearner& learner, Contents& contents) {
  const v1::ModelSpec& spec = learner.spec();
  ASSIGN_OR_RETURN(const v1::LabelSummary labels, ReadLabelSummary(ReadView(contents)));
  const double mean = spec.task() == v1::TASK_RANK ? 1.0 / (1 + spec.negatives()) : labels.mean();
  const std::map<std::string, std::vector<float>> rows = learner.RowsForMean(mean);
  const std::vector<kvstore::Id> id = {kvstore::Id(0)};
  std::vector<kvstore::TableRows> entries;
  for (const auto& [table, row] : rows) {
    if (!IsFrozen(spec, table)) entries.push_back({table, id, row});
  }
  ASSIGN_OR_RETURN(const auto batch, kvstore::PrepareAssign(ReadView(contents), entries));
  return contents.Apply(batch);
}

absl::StatusOr<Contents> FitByGradient(const GradientLearner& learner, const FitContext& context) {
  return GradientFit(learner, context).Run();
}

}  // namespace factord::engine
