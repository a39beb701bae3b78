#ifndef FACTORD_CLI_PARQUET_ARROW_ATTEMPT_H_
#define FACTORD_CLI_PARQUET_ARROW_ATTEMPT_H_

#include <absl/status/status.h>
#include <arrow/status.h>

#include <exception>
#include <string>

namespace factord::cli {

// Runs a step in Arrow, which reports errors by statuses of its own and by exceptions.
template <typename Step>
absl::Status Attempt(const Step& step) {
  std::string cause;
  try {
    const arrow::Status status = step();
    if (status.ok()) return absl::OkStatus();
    cause = status.message();
  } catch (const std::exception& failure) {
    cause = failure.what();
  }
  return absl::InvalidArgumentError(cause);
}

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_ATTEMPT_H_
