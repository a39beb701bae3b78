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

absl::Status ScanTables(Store& store, const std::vector<std::string>& tables,
                        const std::function<absl::Status(const RowUpdate&)>& visit) {
  const auto choose = [&](const ReadView& view) -> absl::StatusOr<std::vector<std::string>> {
    for (const std::string& table : tables) RETURN_IF_ERROR(view.FindTable(table).status());
    return tables;
  };
  ASSIGN_OR_RETURN(const std::shared_ptr<RowStream> stream, store.Stream(choose));
  absl::Status status;
  for (bool more = true; more && status.ok();) {
    ASSIGN_OR_RETURN(more, stream->Next([&](const auto& rows) { status.Update(visit(rows)); }));
  }
  return status;
}

}  // namespace factord::kvstore
