#ifndef FACTORD_ENGINE_LEARNER_LEARNER_H_
#define FACTORD_ENGINE_LEARNER_LEARNER_H_

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/data/column_encoder.h"
#include "engine/data/id_tables.h"
#include "engine/exec/program.h"
#include "engine/exec/score.h"
#include "engine/learner/event_batch.h"
#include "engine/learner/fit_context.h"
#include "engine/search/item_cache.h"
#include "engine/search/retriever.h"
#include "kvstore/base/id_keeper.h"

namespace factord::engine {

// What a Family makes a Learner from.
struct BoundSpec {
  v1::ModelSpec spec;  // Resolved.
  Program program;
  v1::RowForm row_form;
  std::vector<IdTable> derived_tables;
};

// What a Forget has removed.
enum class Erased { kUsers, kItems, kPairs };

// A spec that is ready to run: all that the engine asks of a model's kind and solver. It holds no
// rows, but reads them from a view and answers with a write. A new kind overrides Learn and Fit,
// and whatever else differs from the defaults.
//
// Thread-safe.
class Learner {
 public:
  explicit Learner(BoundSpec bound) : bound_(std::move(bound)) {}
  virtual ~Learner() = default;

  const v1::ModelSpec& spec() const { return bound_.spec; }
  const v1::RowForm& row_form() const { return bound_.row_form; }
  bool ranks() const { return spec().task() == v1::TASK_RANK; }
  bool keeps_events() const { return ranks() && spec().keep_history(); }

  // Returns the default graph, which has all the parameters, with the inputs that requests give.
  // Plain tables have an empty one, and no buckets.
  const Graph& graph() const { return bound_.program.graph; }
  Buckets* buckets() const { return bound_.program.buckets.get(); }

  // Fails with FAILED_PRECONDITION for plain tables, or if a device is missing.
  absl::StatusOr<const BoundGraph*> FindGraph(const std::string& bucket = {}) const;

  // Returns the graph whose inputs a request for that bucket must have. It fails as FindGraph does.
  absl::StatusOr<const Graph*> FindRequestGraph(const std::string& bucket) const;

  // Columns.

  const ColumnEncoder& encoder() const { return encoder_; }

  // Returns the graph's inputs for a request's raw columns, or nothing if it has the graph's own.
  // See ColumnEncoder::Encode.
  absl::StatusOr<std::optional<Inputs>> Encode(const Inputs& inputs, bool labelled) const;

  // Tables.

  // Says whether a table is the graph's, or one that the kind derives.
  bool Owns(const std::string& table) const;

  // Returns the write that turns empty contents into an untrained model: the spec, and a table for
  // each of the graph's parameters and each derived one that is not optional.
  absl::StatusOr<kvstore::WriteBatch> FirstWrite() const;

  // Checks the tables' widths, since kernels trust them and a file may say anything.
  absl::Status CheckTables(const kvstore::ReadView& view) const;

  // Adapts one of the graph's tables to rows that were learned elsewhere.
  virtual void AdaptToImport(kvstore::TableUpdate& /*table*/) const {}

  // Scoring.

  // Scores every example at the view's version. An unknown id counts as a row of zeros. It gives up
  // the view as soon as the rows are read. Any columns must have been encoded.
  virtual absl::StatusOr<Scores> Score(kvstore::ReadView view, const Inputs& inputs) const;

  // Says whether code of the kind's own runs in place of the executor.
  virtual bool IsFused(const kvstore::ReadView& /*view*/) const { return false; }

  // Returns null unless the row form says that it searches its items.
  virtual absl::StatusOr<std::unique_ptr<Retriever>> OpenRetriever(
      const kvstore::ReadView& /*view*/) const {
    return nullptr;
  }
  ItemCaches& item_caches() const { return item_caches_; }

  // Describes the signals that it weighs, if its kind has such.
  virtual std::vector<v1::Signal> DescribeSignals(const Statistics& /*statistics*/,
                                                  bool /*has_details*/) const {
    return {};
  }

  // Training.

  // Returns all that a batch of events changes, as one write: the model is judged on them, the
  // labels are counted, the solver learns, and the history records pairs and events.
  // `input_gradients` names the matrices whose gradients the caller wants.
  absl::StatusOr<Learned> Train(const kvstore::ReadView& view, const Inputs& inputs,
                                const std::set<std::string>& input_gradients = {}) const;

  // Gives the loss and the gradients that Train would, and changes nothing.
  absl::StatusOr<Learned> DryRun(kvstore::ReadView view, const Inputs& inputs,
                                 const std::set<std::string>& input_gradients) const;

  // Returns another model's events as this one takes them, so that they can be repeated on a refit:
  // pairs as features, or features as pairs. Fails if Train would. `keeper` gets the text of new
  // ids.
  absl::StatusOr<Inputs> AdoptEvents(const Inputs& events, kvstore::IdKeeper& keeper) const;

  // Counts at least one label in the statistics. If that moves every score, `batch` gets the write,
  // and the result says how far.
  virtual absl::StatusOr<float> CountLabels(const kvstore::ReadView& view,
                                            std::span<const float> labels, Statistics& statistics,
                                            kvstore::WriteBatch& batch) const;

  // Returns what live quality is compared with.
  virtual const char* baseline_name() const { return ranks() ? "popularity" : "mean"; }

  // Says whether an event teaches as much in one batch as in another.
  virtual bool weighs_events_alike() const { return true; }
  bool clamps_outliers() const {
    return !ranks() && spec().loss() == v1::LOSS_SQUARED && weighs_events_alike();
  }

  // Says whether the rows rest on the spec's present `step`, so that another would ruin them.
  virtual bool NeedsItsStep(const kvstore::ReadView& /*view*/) const { return false; }

  // Says whether it solves rows from the history. If so, Learn writes the history itself, and a row
  // that comes in any other way is noted as foreign.
  virtual bool solves_from_history() const { return false; }

  // Adds to `batch`, which removes ids or pairs, what makes other rows forget them at once.
  virtual absl::Status Unlearn(const kvstore::ReadView& /*view*/, Erased /*erased*/,
                               kvstore::WriteBatch& /*batch*/) const {
    return absl::OkStatus();
  }

  // Adds to `batch`, which changes the details `before`, what the kind derives from the new ones.
  virtual absl::Status LearnDetails(const kvstore::ReadView& /*view*/,
                                    const kvstore::BlobTable& /*before*/,
                                    kvstore::WriteBatch& /*batch*/) const {
    return absl::OkStatus();
  }

  // Fitting.

  // Trains a model afresh. One seed always gives one result.
  virtual absl::StatusOr<kvstore::Contents> Fit(const FitContext& context) const = 0;

  // Estimates the memory that a Fit should reserve before it begins.
  virtual size_t BytesToFit(size_t /*pairs*/, size_t /*ids*/) const { return 0; }

  // Says when the model refits itself, or why it does not. Returns nothing if its kind never does.
  virtual std::optional<v1::Refits> PlanRefits(const Statistics& /*statistics*/) const {
    return std::nullopt;
  }
  bool RefitIsDue(const Statistics& statistics) const;

 protected:
  // Learns from a batch, and counts its labels. Only if it solves from the history can the batch
  // have no examples.
  virtual absl::StatusOr<Learned> Learn(const kvstore::ReadView& view, EventBatch& batch) const = 0;

  // Does a DryRun's work. By default the loss is MeanSquaredError.
  virtual absl::StatusOr<Learned> Preview(kvstore::ReadView view, EventBatch& batch) const;

  // Scores the batch's users and items by the graph. To rank, each event is to score 1.
  absl::StatusOr<double> MeanSquaredError(const kvstore::ReadView& view,
                                          const EventBatch& batch) const;

  static absl::Status CheckNoOverflow(const Scores& scores);

  virtual absl::Status CheckEventCount(size_t /*events*/) const { return absl::OkStatus(); }

  // Changes the default settings of a parameter's table.
  virtual void AdjustTable(const Parameter& /*parameter*/, v1::TableSpec& /*table*/) const {}

  // Scores checked inputs, while IsFused says so.
  virtual absl::StatusOr<Scores> ScoreFused(const kvstore::ReadView& view, const Inputs& inputs,
                                            size_t examples) const;

 private:
  // Returns the events encoded and with their default labels, or nothing if they need neither.
  absl::StatusOr<std::optional<Inputs>> Complete(const Inputs& inputs) const;

  absl::StatusOr<EventBatch> CheckEvents(const Inputs& inputs,
                                         const std::set<std::string>& input_gradients) const;
  absl::StatusOr<EventBatch> OpenEvents(const kvstore::ReadView& view, const Inputs& inputs,
                                        const std::set<std::string>& input_gradients) const;

  const BoundSpec bound_;
  const ColumnEncoder encoder_{bound_.spec.schema()};
  mutable ItemCaches item_caches_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_LEARNER_LEARNER_H_
