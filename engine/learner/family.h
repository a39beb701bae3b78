#ifndef FACTORD_ENGINE_LEARNER_FAMILY_H_
#define FACTORD_ENGINE_LEARNER_FAMILY_H_

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/id_tables.h"
#include "engine/learner/learner.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The groups of a kind's graph, which a placement can move.
inline constexpr const char* kEmbeddingGroup = "embedding";
inline constexpr const char* kDenseGroup = "dense";

// What a patch changes of a resolved spec.
struct SpecChange {
  bool kind = false;
  bool solver = false;
  bool task = false;
  bool loss = false;
};

// What a Fit knows that can settle a spec's last open fields.
struct FitFacts {
  bool loss_is_open = false;    // The kind is new to the model, and the Fit names no loss.
  bool two_classes = false;     // The labels are 0 and 1, or -1 and 1.
  bool own_optimizers = false;  // A table of the graph has another optimizer than the model.
};

// The tables of an import, by name.
using TableShapes = std::map<std::string, v1::Table, std::less<>>;

// One kind with one solver: what is known of it before there is a model. It has no state, and
// engine/kinds/registry.cc lists one of each.
class Family {
 public:
  virtual ~Family() = default;

  // Says whether a spec is for this family, whether or not it is resolved.
  virtual bool Claims(const v1::ModelSpec& spec) const = 0;

  // Checks and fills in the settings that are its own. Those that all graphs have are filled in
  // before it, and the default optimizer after it.
  virtual absl::Status Resolve(v1::ModelSpec& spec) const = 0;

  // Fails if a spec that `owner` has resolved holds settings of this family that do not apply to
  // it. Every family is asked about every spec.
  virtual absl::Status RefuseStraySettings(const Family& /*owner*/,
                                           const v1::ModelSpec& /*spec*/) const {
    return absl::OkStatus();
  }

  // The spec's task is resolved.
  virtual v1::Loss DefaultLoss(const v1::ModelSpec& /*spec*/) const { return v1::LOSS_SQUARED; }

  virtual int default_batch_size() const { return 256; }

  // By default it is plain SGD, which keeps no state.
  virtual v1::Optimizer DefaultOptimizer(const v1::ModelSpec& spec) const;
  bool HasDefaultOptimizer(const v1::ModelSpec& resolved) const;

  // Clears those of its own settings that a change makes stale.
  virtual void ClearOutdated(SpecChange /*change*/, v1::ModelSpec& /*resolved*/) const {}

  // Adapts a spec whose user is giving it, or one of its tables, a field of an optimizer.
  virtual void NoteOwnOptimizer(v1::ModelSpec& /*resolved*/) const {}

  // Returns the kind that a Fit changes a model to, if the patch asks for what this one cannot do.
  virtual std::optional<v1::Kind> KindInstead(const v1::ModelSpec& /*patch*/) const {
    return std::nullopt;
  }

  virtual void SettleForFit(const FitFacts& /*facts*/, v1::ModelSpec& /*resolved*/) const {}

  // Says whether it takes the task rank, which is then its default. Its learner has a Retriever.
  virtual bool can_rank() const { return false; }

  // Says whether it builds its graph from the columns of a schema, if the spec has one.
  virtual bool builds_on_columns() const { return false; }

  virtual v1::RowForm RowFormOf(const v1::ModelSpec& resolved) const;
  virtual v1::Graph GraphOf(const v1::ModelSpec& resolved) const = 0;

  // Returns its tables beside the graph's, which it derives from the history and the details. They
  // start as zeros and have no optimizer. One with a row for each item has the input kItems.
  virtual std::vector<IdTable> DerivedTables(const v1::ModelSpec& /*resolved*/) const { return {}; }

  // Says whether its learner makes the inputs of its graph from a request's users and items.
  virtual bool makes_its_inputs() const { return false; }

  // Says whether it has a row for each item that has a title or tags, even before any event.
  virtual bool learns_details() const { return false; }

  // Changes the spec of an import to one that rows alone can serve, without a history.
  virtual void AdaptToImport(v1::ModelSpec& /*spec*/) const {}

  // Returns the name of the table whose width is `factors`, if there is one.
  virtual std::string_view factors_table() const { return {}; }

  // Returns the fields of a spec that these tables show, if they are exactly those of its kind.
  virtual std::optional<v1::ModelSpec> Recognize(const TableShapes& /*tables*/) const {
    return std::nullopt;
  }

  // Makes a resolved spec ready to run. As in Program::Compile, a missing device is no error.
  absl::StatusOr<std::shared_ptr<const Learner>> Bind(const v1::ModelSpec& resolved) const;

 protected:
  // Says whether the tables are all the `needed` ones, and otherwise only `optional` ones.
  static bool AreExactly(const TableShapes& tables, std::initializer_list<std::string_view> needed,
                         std::initializer_list<std::string_view> optional);

 private:
  // Returns each group with its default device. By default both are on the CPU.
  virtual Groups DefaultGroups() const { return {{kEmbeddingGroup, "cpu"}, {kDenseGroup, "cpu"}}; }

  virtual std::unique_ptr<Learner> MakeLearner(BoundSpec bound) const = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_LEARNER_FAMILY_H_
