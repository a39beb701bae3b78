// The Merger interface, and the registry of built-in and loaded mergers.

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

  // Adds a contribution. Returns null, or the reason for rejecting it.
  virtual const char* Add(FactordStep& step, const FactordContribution& contribution) = 0;
  virtual void Finish(FactordStep& step, uint32_t merged) = 0;
};

// Checks a merger's settings and fills in the defaults. It accepts any name, so that a model opens
// on a server that lacks its merger.
absl::StatusOr<v1::Merger> ResolveMerger(v1::Merger merger);

// Returns whether the merger leaves a single gradient unchanged.
bool KeepsLoneGradient(const v1::Merger& resolved);

// Creates a merger for one step. It fails if this process has no such merger, or the merger refuses
// its config.
absl::StatusOr<std::unique_ptr<Merger>> NewMerger(const v1::Merger& resolved);
inline absl::Status CheckMerger(const v1::Merger& resolved) { return NewMerger(resolved).status(); }

// Loads a shared library for the life of the process, and returns its merger's name.
absl::StatusOr<std::string> LoadMerger(const std::string& path);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_MERGER_H_
