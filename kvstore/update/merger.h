#ifndef FACTORD_KVSTORE_UPDATE_MERGER_H_
#define FACTORD_KVSTORE_UPDATE_MERGER_H_

#include <absl/status/statusor.h>
#include <factord/merger.h>

#include <memory>
#include <string>

#include "factord/v1/table.pb.h"

namespace factord::kvstore {

// Combines the gradients that meet in one step of a table, by the rules of factord/merger.h.
class Merger {
 public:
  virtual ~Merger() = default;

  // Null, or the reason for a rejection.
  virtual const char* Add(FactordStep& step, const FactordContribution& contribution) = 0;
  virtual void Finish(FactordStep& step, uint32_t merged) = 0;
};

// Any name will do here, so that a model opens on a server that lacks its merger.
absl::StatusOr<v1::Merger> ResolveMerger(v1::Merger merger);

// Whether it makes of a lone gradient that very gradient.
bool KeepsLoneGradient(const v1::Merger& resolved);

// For one step. An error if this process has no such merger, or that refuses its config.
absl::StatusOr<std::unique_ptr<Merger>> NewMerger(const v1::Merger& resolved);
inline absl::Status CheckMerger(const v1::Merger& resolved) { return NewMerger(resolved).status(); }

// Loads a shared library for the life of the process, and returns its merger's name.
absl::StatusOr<std::string> LoadMerger(const std::string& path);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_MERGER_H_
