#ifndef FACTORD_ENGINE_LEARNER_FIT_CONTEXT_H_
#define FACTORD_ENGINE_LEARNER_FIT_CONTEXT_H_

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>

#include "engine/data/column_rows.h"
#include "engine/data/dataset.h"
#include "engine/data/statistics.h"
#include "engine/data/timeline.h"
#include "factord/v1/model.pb.h"
#include "kvstore/base/memory.h"
#include "kvstore/table/contents.h"

namespace factord::engine {

// Hears of a fit's progress often. An error from it ends the fit.
using FitObserver = std::function<absl::Status(const v1::FitProgress&)>;

// Why a Fit runs.
enum class Occasion {
  kRequested,
  kRefit,     // The model began it, so nobody waits for it.
  kFollowUp,  // So too, because the last Fit left slow work. It is published only on a gain.
};

// Returns the status with which a learner ends a follow-up that has gained nothing.
inline absl::Status NoGain(const std::string& reason) { return absl::AlreadyExistsError(reason); }
inline bool IsNoGain(const absl::Status& status) { return absl::IsAlreadyExists(status); }

// What a Fit gives its learner.
struct FitContext {
  const Dataset& rows;
  const PairRows* pairs;            // The same rows if they are users and items, and else null.
  const Timeline* events;           // Their events if the model keeps those, and else null.
  const kvstore::PairTable& goals;  // The pairs that have reached the model's goal, if it has one.

  // Makes the model as it is before any training, but with these labels counted.
  std::function<absl::StatusOr<kvstore::Contents>(std::span<const float> labels)> untrained;

  const FitObserver& observer;

  // It covers Learner::BytesToFit already. A learner raises it by whatever more it builds.
  kvstore::MemoryCharge& memory;

  bool validates = false;  // Rows are to be held out even if the spec leaves nothing to choose.

  const ColumnRows* columns = nullptr;  // The same rows, if they are those of a schema.

  const kvstore::BlobTable& details;  // Those that the fitted model will have.
  const Statistics& old_statistics;
  Occasion occasion = Occasion::kRequested;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_LEARNER_FIT_CONTEXT_H_
