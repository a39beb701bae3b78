// Learning-rate schedules.

#ifndef FACTORD_KVSTORE_OPTIM_SCHEDULE_H_
#define FACTORD_KVSTORE_OPTIM_SCHEDULE_H_

#include <absl/status/statusor.h>

#include <cstdint>

#include "factord/v1/table.pb.h"

namespace factord::kvstore {

absl::StatusOr<v1::Schedule> ResolveSchedule(v1::Schedule schedule);

// Returns the learning rate at `step`, which counts from 1.
double RateAt(const v1::Schedule& resolved, double base_rate, uint64_t step);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_OPTIM_SCHEDULE_H_
