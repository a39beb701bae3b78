#include "kvstore/cluster/registry.h"

#include "kvstore/base/id.h"
#include "kvstore/base/recent_requests.h"
#include "kvstore/cluster/cells.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

constexpr std::string_view kNameField = "model:";

constexpr std::string_view kLeaveScript = R"(
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return end
redis.call('HDEL', KEYS[1], ARGV[1])
redis.call('HSET', KEYS[1], 'stamp', ARGV[3]))";

constexpr std::string_view kLedgerScript = R"(
if (redis.call('HGET', KEYS[1], 'ledger_stamp') or '') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'stamp', ARGV[2], 'ledger_stamp', ARGV[2], 'ledger', ARGV[3])
return 1)";

constexpr std::string_view kPinScript = R"(
local model = redis.call('GET', KEYS[1]) or ARGV[1]
redis.call('SET', KEYS[1], model, 'EX', ARGV[2])
return model)";

}  // namespace

std::shared_ptr<const Registry::Snapshot> Registry::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

absl::StatusOr<std::shared_ptr<const Registry::Snapshot>> Registry::Refresh() {
  ASSIGN_OR_RETURN(const Answer stamp, valkey_.Run({{"HGET", key_, "stamp"}}));
  if (auto known = snapshot(); known->stamp == stamp.text()) return known;

  const std::lock_guard refreshing(refresh_mutex_);
  ASSIGN_OR_RETURN(const Answer fields, valkey_.Run({{"HGETALL", key_}}));
  auto snapshot = std::make_shared<Snapshot>();
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string_view field = fields[i].text();
    const std::string value(fields[i + 1].text());
    if (field.starts_with(kNameField))
      snapshot->names.emplace(field.substr(kNameField.size()), value);
    if (field == "stamp") snapshot->stamp = value;
    if (field == "ledger_stamp") snapshot->ledger_stamp = value;
    if (field == "ledger" && !snapshot->ledger.ParseFromString(value)) {
      return DataLoss("the ledger in Valkey's key {} is malformed", key_);
    }
  }
  const std::lock_guard lock(mutex_);
  return snapshot_ = snapshot;
}

absl::Status Registry::Enter(const std::string& name) {
  const std::string stamp = std::to_string(NewStamp());
  return valkey_
      .Run({{"HSET", key_, std::string(kNameField) + name, stamp, "stamp", stamp}},
           Confirm::kDurable)
      .status();
}

absl::Status Registry::Remove(const std::string& name, const std::string& stamp) {
  return valkey_
      .Run(Command::Script(kLeaveScript, {key_},
                           {std::string(kNameField) + name, stamp, std::to_string(NewStamp())}))
      .status();
}

absl::StatusOr<std::string> Registry::Pin(const std::string& alias, const std::string& request_id,
                                          const std::string& model) {
  const std::string key =
      fmt::format("{}:pin:{}:{:016x}", valkey_.prefix(), alias, Id(request_id).Hash(0));
  ASSIGN_OR_RETURN(
      const Answer pinned,
      valkey_.Run(Command::Script(kPinScript, {key},
                                  {model, std::to_string(RecentRequests::kWindowSeconds)}),
                  Confirm::kDurable));
  return std::string(pinned.text());
}

absl::Status Registry::PublishLedger(const storage::v1::Ledger& ledger, const std::string& stamp) {
  ASSIGN_OR_RETURN(
      const Answer published,
      valkey_.Run(Command::Script(kLedgerScript, {key_},
                                  {stamp, std::to_string(NewStamp()), ledger.SerializeAsString()}),
                  Confirm::kDurable));
  return published.number() == 1 ? absl::OkStatus()
                                 : Aborted("another node has changed the ledger");
}

}  // namespace factord::kvstore::cluster
