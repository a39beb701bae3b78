#ifndef FACTORD_ENGINE_EXEC_PROGRAM_H_
#define FACTORD_ENGINE_EXEC_PROGRAM_H_

#include <absl/status/statusor.h>

#include <memory>

#include "engine/exec/buckets.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// A model's graphs, compiled and placed on their devices. Plain tables have an empty one.
struct Program {
  // Compiles `source` as the default graph of a resolved spec, with that spec's buckets. `groups`
  // has the default device of each; if it is empty, they are those that the graphs name.
  //
  // A missing device is no error here. Only running a graph then fails, so that the model can still
  // be read and moved.
  static absl::StatusOr<Program> Compile(const v1::ModelSpec& spec, const v1::Graph& source,
                                         Groups groups);

  Graph graph;  // The default one, which has all the parameters.
  std::unique_ptr<Buckets> buckets;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_PROGRAM_H_
