#include "kvstore/cluster/registry.h"

#include "kvstore/base/id.h"
#include "kvstore/base/recent_requests.h"
#include "kvstore/cluster/cells.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

constexpr std::string_view kNameField = "model:";

// The first argument is the new stamp.
constexpr Script kChangePrologue{R"(
local function change(min_serial)
  local serial = math.max(redis.call('HGET', KEYS[1], 'serial') or 0, min_serial) + 1
  redis.call('HSET', KEYS[1], 'stamp', ARGV[1], 'serial', string.format('%d', serial))
end)"};

constexpr Script kEnterScript{"redis.call('HSET', KEYS[1], ARGV[2], ARGV[1]) change(0)",
                              &kChangePrologue};

constexpr Script kLeaveScript{R"(
if redis.call('HGET', KEYS[1], ARGV[2]) ~= ARGV[3] then return end
redis.call('HDEL', KEYS[1], ARGV[2])
change(0))",
                              &kChangePrologue};

constexpr Script kLedgerScript{R"(
if (redis.call('HGET', KEYS[1], 'ledger_stamp') or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], 'ledger_stamp', ARGV[1], 'ledger', ARGV[3])
change(ARGV[4])
return 1)",
                               &kChangePrologue};

constexpr Script kPinScript{R"(
local model = redis.call('GET', KEYS[1]) or ARGV[1]
redis.call('SET', KEYS[1], model, 'EX', ARGV[2])
return model)"};

}  // namespace

std::shared_ptr<const Registry::Snapshot> Registry::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

absl::StatusOr<std::shared_ptr<const Registry::Snapshot>> Registry::Load() const {
  ASSIGN_OR_RETURN(const Answer fields, valkey_.Run({"HGETALL", key_}));
  auto snapshot = std::make_shared<Snapshot>();
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string_view field = fields[i].text();
    const std::string value(fields[i + 1].text());
    if (field.starts_with(kNameField))
      snapshot->names.emplace(field.substr(kNameField.size()), value);
    if (field == "serial") snapshot->serial = fields[i + 1].number();
    if (field == "stamp") snapshot->stamp = value;
    if (field == "ledger_stamp") snapshot->ledger_stamp = value;
    if (field == "ledger" && !snapshot->ledger.ParseFromString(value)) {
      return DataLoss("the ledger in Valkey's key {} is malformed", key_);
    }
  }
  return snapshot;
}

absl::StatusOr<std::shared_ptr<const Registry::Snapshot>> Registry::Refresh() {
  ASSIGN_OR_RETURN(const Answer stamp, valkey_.Run({"HGET", key_, "stamp"}));
  if (auto known = snapshot(); known->stamp == stamp.text()) return known;
  const std::lock_guard refreshing(refresh_mutex_);
  const std::shared_ptr<const Snapshot> known = snapshot();
  ASSIGN_OR_RETURN(auto found, Load());
  while (known->serial > 0 && found->serial <= known->serial && found->stamp != known->stamp) {
    // A deposed primary also has an older one, but its replicas do not confirm this.
    if (absl::Status put = Publish(known->ledger, found->ledger_stamp, known->serial);
        !put.ok() && !absl::IsAborted(put))
      return put;
    ASSIGN_OR_RETURN(found, Load());
  }
  const std::lock_guard lock(mutex_);
  return snapshot_ = found;
}

absl::Status Registry::Enter(const std::string& name) {
  const Command enter(kEnterScript, {key_},
                      {std::to_string(NewStamp()), std::string(kNameField) + name});
  return valkey_.Run(enter, Confirm::kDurable).status();
}

absl::Status Registry::Remove(const std::string& name, const std::string& stamp) {
  const Command leave(kLeaveScript, {key_},
                      {std::to_string(NewStamp()), std::string(kNameField) + name, stamp});
  return valkey_.Run(leave).status();
}

absl::StatusOr<std::string> Registry::Pin(const std::string& alias, const std::string& request_id,
                                          const std::string& model) {
  const std::string key =
      fmt::format("{}:pin:{}:{:016x}", valkey_.prefix(), alias, Id(request_id).Hash(0));
  ASSIGN_OR_RETURN(const Answer pinned,
                   valkey_.Run(Command(kPinScript, {key},
                                       {model, std::to_string(RecentRequests::kWindowSeconds)}),
                               Confirm::kDurable));
  return std::string(pinned.text());
}

absl::Status Registry::PublishLedger(const storage::v1::Ledger& ledger, const std::string& stamp) {
  return Publish(ledger, stamp, 0);
}

absl::Status Registry::Publish(const storage::v1::Ledger& ledger, const std::string& stamp,
                               uint64_t min_serial) const {
  const Command publish(
      kLedgerScript, {key_},
      {std::to_string(NewStamp()), stamp, ledger.SerializeAsString(), std::to_string(min_serial)});
  ASSIGN_OR_RETURN(const Answer published, valkey_.Run(publish, Confirm::kDurable));
  return published.number() == 1 ? absl::OkStatus()
                                 : Aborted("another node has changed the ledger");
}

}  // namespace factord::kvstore::cluster
