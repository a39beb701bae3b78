#ifndef FACTORD_ENGINE_LEARNER_LEARNER_H_
#define FACTORD_ENGINE_LEARNER_LEARNER_H_

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "engine/exec/buckets.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

struct Caches;

// A spec made ready to run. Plain tables have an empty graph and no buckets.
struct Binding {
  v1::ModelSpec spec;
  Graph graph;  // The default one, which has all the parameters.
  std::shared_ptr<Buckets> buckets;
  std::shared_ptr<Caches> caches;
};

absl::StatusOr<Binding> Bind(const v1::ModelSpec& resolved);

// For a spec that was stored, perhaps on another machine. If a device is missing here, only
// running a graph fails, so that the model can still be read and moved.
absl::StatusOr<Binding> BindStored(const v1::ModelSpec& resolved);

// FAILED_PRECONDITION for a model of plain tables, or for one whose device is missing.
absl::StatusOr<const BoundGraph*> FindGraph(const Binding& binding, const std::string& bucket = {});

// Kernels trust the tables' widths, and a file may say anything.
absl::Status CheckTables(const Binding& binding, const kvstore::ReadView& view);

// The write that turns empty contents into an untrained model: the spec, and a
// table for each of the graph's parameters.
absl::StatusOr<kvstore::WriteBatch> FirstWrite(const Binding& binding);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_LEARNER_LEARNER_H_
