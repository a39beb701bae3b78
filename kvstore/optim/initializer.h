// The initial values of rows.

#ifndef FACTORD_KVSTORE_OPTIM_INITIALIZER_H_
#define FACTORD_KVSTORE_OPTIM_INITIALIZER_H_

#include <absl/status/statusor.h>

#include <span>
#include <string_view>

#include "factord/v1/table.pb.h"
#include "kvstore/base/id.h"

namespace factord::kvstore {

absl::StatusOr<v1::Initializer> ResolveInitializer(v1::Initializer initializer,
                                                   uint64_t default_seed);

// The values of a table's absent rows. They depend on the seed, the table's name
// and the id alone, so reading an absent row need not write it.
class InitialRows {
 public:
  InitialRows(const v1::Initializer& resolved, std::string_view table);

  void Fill(Id id, std::span<float> row) const;

 private:
  v1::Initializer initializer_;
  uint64_t seed_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_OPTIM_INITIALIZER_H_
