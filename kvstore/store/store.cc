#include "kvstore/store/store.h"

#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

constexpr const char* kWouldBlock = "factord/would-block";

}  // namespace

absl::Status WouldBlock() {
  absl::Status status = Unavailable("the read has to wait for the store");
  status.SetPayload(kWouldBlock, {});
  return status;
}

bool IsWouldBlock(const absl::Status& status) { return status.GetPayload(kWouldBlock).has_value(); }

absl::Status Store::CheckMinVersion(const ReadView& view, uint64_t min_version) {
  if (view.version() >= min_version) return absl::OkStatus();
  return FailedPrecondition(
      "min_version is {}, and the model is at version {}; give one that a write to it returned",
      min_version, view.version());
}

absl::Status Store::OutOfMemory() {
  return Because(Refusal::kMemory,
                 ResourceExhausted("the server is out of memory; send a smaller batch"));
}

absl::Status Store::TooManyWrites(const std::string& model) {
  return Because(
      Refusal::kOverloaded,
      ResourceExhausted("{} writes are waiting for model {} already; slow down, and send it again",
                        WriteQueue::kMaxWaiting, Quoted(model)));
}

}  // namespace factord::kvstore
