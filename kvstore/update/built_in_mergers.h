// The server's own mergers. To each, a row that a sender does not name is a row of zeros, so a
// sparse gradient means what its dense form would.

#ifndef FACTORD_KVSTORE_UPDATE_BUILT_IN_MERGERS_H_
#define FACTORD_KVSTORE_UPDATE_BUILT_IN_MERGERS_H_

#include <memory>

#include "kvstore/update/merger.h"

namespace factord::kvstore {

std::unique_ptr<Merger> NewAccumulate();
std::unique_ptr<Merger> NewMean();
std::unique_ptr<Merger> NewClipNorm(double max_norm);
std::unique_ptr<Merger> NewMedian();
std::unique_ptr<Merger> NewTrimmedMean(double trim);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_BUILT_IN_MERGERS_H_
