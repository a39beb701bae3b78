#include "engine/kinds/blend/fit.h"

#include <algorithm>
#include <numeric>

#include "engine/data/spec.h"
#include "engine/kinds/als/fit.h"
#include "engine/kinds/blend/describe.h"
#include "engine/kinds/blend/new_items.h"
#include "engine/kinds/blend/profile.h"
#include "engine/kinds/blend/replay.h"
#include "engine/kinds/blend/report.h"
#include "engine/kinds/blend/towers.h"
#include "engine/kinds/blend/transitions.h"
#include "engine/kinds/blend/tuning.h"
#include "engine/kinds/dot_product/tables.h"
#include "kvstore/update/assign.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// Where the stages of a Fit end, as shares of its progress.
struct Stages {
  double taste = 0.8;
  double towers_on_known = 0.8;
  double weights = 0.9;
};

constexpr Stages kStagesWithTowers = {0.1, 0.55, 0.6};

// Returns the types that get weights of their own, the commonest first. The goal is among them.
std::vector<std::string> MainTypes(const Timeline& timeline, const std::string& goal) {
  constexpr size_t kMaxTypes = 7;
  std::vector<std::pair<int64_t, std::string>> counted;
  for (const std::string& type : timeline.types()) counted.emplace_back(0, type);
  for (const Timeline::Entry& entry : timeline.entries()) --counted[entry.type].first;
  std::ranges::sort(counted);
  std::vector<std::string> types;
  for (const auto& [count, type] : counted) {
    if (count != 0 && !type.empty() && (types.size() < kMaxTypes || type == goal))
      types.push_back(type);
  }
  return types;
}

double CountVisits(const Timeline& timeline) {
  const std::span<const Timeline::Entry> dated = timeline.dated();
  double visits = 0;
  for (size_t i = 1; i < dated.size(); ++i) visits += dated[i].user == dated[i - 1].user ? 0 : 1;
  return visits;
}

absl::StatusOr<std::vector<float>> FindWhitening(const kvstore::Contents& contents,
                                                 const Statistics& statistics) {
  ASSIGN_OR_RETURN(const kvstore::Table* items, contents.FindTable(kItemWeight));
  std::vector<float> vector(items->info().spec().width());
  std::vector<float> squares(vector.size());
  for (kvstore::Slot slot = 0; slot < items->index().size(); ++slot) {
    items->ReadAt(slot, vector);
    AddSquares(vector, squares);
  }
  return WhiteningOf(std::move(squares), statistics.fold_in());
}

class BlendFit {
 public:
  BlendFit(const Learner& learner, const FitContext& context)
      : learner_(learner),
        spec_(learner.spec()),
        context_(context),
        rows_(*context.pairs),
        timeline_(*context.events),
        items_(rows_, context.details),
        defaults_(DefaultWeights(CountVisits(timeline_), MainTypes(timeline_, GoalOf(spec_)))) {
    // Details that come later are untried, so they count only for new items until a refit.
    if (items_.index().size() > 0) return;
    for (SignalWeights* own : {defaults_.mutable_unseen(), defaults_.mutable_seen()})
      own->set_content(0);
    weights_ = SituatedWeights(defaults_);
  }

  absl::StatusOr<kvstore::Contents> Run() {
    // The held-out split takes three copies of the pairs, and each event has a time before it.
    RETURN_IF_ERROR(Charge(3 * rows_.Counted().rows() * sizeof(Example) +
                           timeline_.entries().size() * sizeof(double) + items_.bytes() +
                           rows_.items().size() * (defaults_.types_size() + 2) * sizeof(Trend)));
    Holdout holdout = HoldOut(context_, GoalOf(spec_), spec_.seed());
    RETURN_IF_ERROR(PlanTowers(holdout));
    ASSIGN_OR_RETURN(kvstore::Contents contents, FitTaste(holdout));
    TrendCounts trends(timeline_, rows_, defaults_, GoalOf(spec_));
    if (!holdout.is_empty()) RETURN_IF_ERROR(ChooseWeights(std::exchange(holdout, {}), trends));
    if (towers_ && weights_.use_towers()) RETURN_IF_ERROR(towers_->AddTo(contents));
    trends.CountUpTo(timeline_.entries().size());
    RETURN_IF_ERROR(AddSignals(trends, contents));

    for (v1::Signal& signal :
         DescribeWeights(weights_, trends.clock(), context_.details.size() > 0))
      *progress_.add_signals() = std::move(signal);
    progress_.set_fraction(1);
    RETURN_IF_ERROR(context_.observer(progress_));
    return contents;
  }

 private:
  // A refit of a blend that has towers renews them too, so that its lists never do without.
  absl::Status PlanTowers(const Holdout& holdout) {
    const bool may_gain = MayGainByTowers(spec_, context_, holdout);
    const bool is_follow_up = context_.occasion == Occasion::kFollowUp;
    if (is_follow_up && !may_gain) return NoGain("towers are off, or too few events have a time");
    const auto old_weights = SituatedWeights::In(context_.old_statistics);
    const bool renews =
        context_.occasion == Occasion::kRefit && old_weights.ok() && old_weights->use_towers();
    tries_towers_ = may_gain && (is_follow_up || renews);
    wants_follow_up_ = may_gain && !tries_towers_ && spec_.refit_growth() > 0;
    if (tries_towers_) stages_ = kStagesWithTowers;
    return absl::OkStatus();
  }

  absl::Status ObserveTowers(double fraction) {
    const bool on_known = progress_.fraction() < stages_.weights;
    progress_.set_fraction(on_known ? std::lerp(stages_.taste, stages_.towers_on_known, fraction)
                                    : std::lerp(stages_.weights, 1.0, fraction));
    progress_.set_tower_steps(progress_.tower_steps() + 1);
    return context_.observer(progress_);
  }

  // Tunes the weights once more with towers, and keeps those if the trials show a gain.
  absl::Status TryTowers(std::span<Trial> trials) {
    const TrialOutcomes without(trials, weights_);
    BlendWeights start = defaults_;
    for (SignalWeights* own : {start.mutable_unseen(), start.mutable_seen()}) own->set_towers(0.5F);
    const SituatedWeights with = TuneWeights(trials, spec_.seed(), start);
    const Gain gain = TrialOutcomes(trials, with).GainOver(without);
    if (gain.is_real && with.use_towers()) {
      weights_ = with;
    } else if (context_.occasion == Occasion::kFollowUp) {
      return NoGain(
          fmt::format("towers show no gain beyond noise: the held-out nDCG@10 is {:.4f} with them, "
                      "and {:.4f} without",
                      gain.ndcg, gain.other_ndcg));
    } else {
      weights_ = TuneWeights(trials, spec_.seed(), defaults_);  // For the trials' signals.
    }
    return absl::OkStatus();
  }

  absl::Status Charge(size_t bytes) const {
    return context_.memory.RaiseTo(context_.memory.bytes() + bytes);
  }

  absl::StatusOr<kvstore::Contents> FitTaste(const Holdout& holdout) {
    const FitObserver observer = [this](const v1::FitProgress& progress) {
      progress_ = progress;
      progress_.clear_validation();
      progress_.set_fraction(stages_.taste * progress.fraction());
      return context_.observer(progress_);
    };
    const FitContext context{.rows = context_.rows,
                             .pairs = context_.pairs,
                             .events = context_.events,
                             .goals = context_.goals,
                             .untrained = context_.untrained,
                             .observer = observer,
                             .memory = context_.memory,
                             .details = context_.details,
                             .old_statistics = context_.old_statistics};
    return FitByAls(learner_, context, rows_, &holdout.for_taste);
  }

  absl::Status ChooseWeights(const Holdout& holdout, TrendCounts& trends) {
    if (tries_towers_) {
      ASSIGN_OR_RETURN(towers_,
                       BlendTowers::TrainOnKnown(spec_, context_, items_, holdout,
                                                 std::bind_front(&BlendFit::ObserveTowers, this)));
    }
    const size_t reserved = context_.memory.bytes();
    const size_t ids = rows_.users().size() + rows_.items().size();
    RETURN_IF_ERROR(Charge(AlsSolver::BytesOf(0, ids, spec_.factors())));
    const AlsData data(v1::TASK_RANK, holdout.known, rows_.users().size(), rows_.items().size());
    AlsSolver taste(data, spec_, progress_.als());
    for (int sweep = 0; sweep < progress_.epochs(); ++sweep) {
      RETURN_IF_ERROR(taste.Sweep());
      RETURN_IF_ERROR(context_.observer(progress_));
    }
    progress_.set_fraction(stages_.weights);

    std::vector<Trial> trials;
    const auto keep = [&](Trial trial) {
      RETURN_IF_ERROR(Charge(trials.emplace_back(std::move(trial)).bytes()));
      return context_.observer(progress_);
    };
    const KnownSignals known{taste, items_, towers_ ? towers_->on_known() : nullptr};
    RETURN_IF_ERROR(ReplayHoldout(context_, spec_, holdout, defaults_, known, trends, keep));
    weights_ = TuneWeights(trials, spec_.seed(), defaults_);
    if (tries_towers_) RETURN_IF_ERROR(TryTowers(trials));
    if (!trials.empty()) Report(trials, holdout);
    context_.memory.Set(reserved);
    return absl::OkStatus();
  }

  void Report(std::span<const Trial> trials, const Holdout& holdout) {
    v1::Validation& validation = *progress_.mutable_validation() = ReportOn(trials, weights_);
    validation.set_rows(holdout.later.size());
    if (!holdout.is_by_time()) return;
    const std::span<const Timeline::Entry> dated = timeline_.dated();
    validation.set_rows(dated.end() -
                        std::ranges::lower_bound(dated, holdout.time, {}, &Timeline::Entry::time));
    validation.set_from_time(holdout.time);
    validation.set_to_time(dated.back().time);
  }

  absl::Status AddSignals(const TrendCounts& trends, kvstore::Contents& contents) const {
    std::vector<float> users(rows_.items().size());
    for (const Example& pair : rows_.Examples()) ++users[pair.second];
    std::vector<float> values;
    for (uint32_t item = 0; item < users.size(); ++item) {
      Trend trend = trends.TrendOf(item, weights_.main().trending());
      trend.AddUsers(users[item]);
      trend.AppendRow(values);
    }
    const kvstore::TableRows rows{kItemTrend, rows_.items(), values};
    ASSIGN_OR_RETURN(kvstore::WriteBatch batch,
                     kvstore::PrepareAssign(kvstore::ReadView(contents), {&rows, 1}));
    ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(kvstore::ReadView(contents)));
    for (const BlendWeights& set : weights_.all()) *statistics.add_blend() = set;
    VisitClock clock = trends.clock();
    clock.SetBackTo(UnixNow());
    *statistics.mutable_clock() = clock.state();
    ASSIGN_OR_RETURN(const std::vector<float> whitening, FindWhitening(contents, statistics));
    statistics.mutable_whitening()->Assign(whitening.begin(), whitening.end());
    statistics.set_fitted_time(batch.time);
    statistics.set_wants_follow_up(wants_follow_up_);
    RETURN_IF_ERROR(
        ListWithoutTaste(kvstore::ReadView(contents), items_.ids().subspan(users.size()), batch));
    batch.statistics = statistics.SerializeAsString();
    RETURN_IF_ERROR(contents.Apply(batch));
    if (!weights_.use_next()) return absl::OkStatus();

    constexpr double kNoEnd = std::numeric_limits<double>::infinity();
    contents.set_links(CountTransitions(timeline_, kNoEnd, rows_.users().size(), rows_.items()),
                       kvstore::LinkSet::kTransitions);
    return Charge(contents.links(kvstore::LinkSet::kTransitions).bytes());
  }

  const Learner& learner_;
  const v1::ModelSpec& spec_;
  const FitContext& context_;
  const PairRows& rows_;
  const Timeline& timeline_;
  const FitItems items_;
  BlendWeights defaults_;
  SituatedWeights weights_{defaults_};
  bool tries_towers_ = false;
  bool wants_follow_up_ = false;
  std::optional<BlendTowers> towers_;
  Stages stages_;
  v1::FitProgress progress_;
};

}  // namespace

absl::StatusOr<kvstore::Contents> FitBlend(const Learner& learner, const FitContext& context) {
  return BlendFit(learner, context).Run();
}

}  // namespace factord::engine
