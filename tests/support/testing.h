// Matchers and small builders that all C++ tests share.

#ifndef FACTORD_TESTS_SUPPORT_TESTING_H_
#define FACTORD_TESTS_SUPPORT_TESTING_H_

#include <absl/status/statusor.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <ostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "kvstore/base/id.h"
#include "proto/json.h"

namespace factord {

using Code = absl::StatusCode;
using Values = std::vector<float>;

// Must ends the test on an error, and otherwise returns the value.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Matches a status that has this code, and whose message holds this text.
testing::Matcher<absl::Status> Fails(Code code, const std::string& text);

// Matches values that are each within `tolerance` of `expected`.
testing::Matcher<Values> Near(const Values& expected, float tolerance = 1e-6F);

template <typename Message>
Message FromJson(const std::string& json) {
  Message message;
  Must(proto::ParseJson(json, message));
  return message;
}

std::vector<kvstore::Id> Ids(const std::vector<int64_t>& values);
inline Values Copy(std::span<const float> values) { return {values.begin(), values.end()}; }

// Returns values that are uniform between -1 and 1, and the same for the same seed.
Values RandomValues(size_t count, uint64_t seed);

// Runs `test` with each instruction set that the kernels have for this CPU.
void ForEachSimdTarget(const std::function<void()>& test);

std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, const std::string& bytes);

// A temporary directory, which the destructor removes with all that it holds.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ~ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

namespace kvstore {
inline void PrintTo(const Id& id, std::ostream* out) { *out << id.ToString(); }
}  // namespace kvstore

}  // namespace factord

#endif  // FACTORD_TESTS_SUPPORT_TESTING_H_
