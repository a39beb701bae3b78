#include "kvstore/cluster/registry.h"

#include <algorithm>

#include "kvstore/base/id.h"
#include "kvstore/base/recent_requests.h"
#include "kvstore/cluster/cells.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

constexpr size_t kPastLedgers = 1024;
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
redis.call('HSET', KEYS[1], 'ledger_stamp', ARGV[5], 'ledger', ARGV[3])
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

absl::StatusOr<std::shared_ptr<const Registry::Snapshot>> Registry::Load(Confirm confirm) const {
  ASSIGN_OR_RETURN(const std::vector<Answer> answers,
                   valkey_.Read({Command("HGETALL", key_)}, confirm));
  const Answer& fields = answers.front();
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

bool Registry::IsPast(const Snapshot& found) const {
  return found.ledger_stamp.empty() || std::ranges::count(past_ledgers_, found.ledger_stamp) > 0;
}

// Reads a registry that seems to be older than the known one, as a deposed primary's also does.
absl::StatusOr<std::shared_ptr<const Registry::Snapshot>> Registry::Recover(
    const Snapshot& known) const {
  ASSIGN_OR_RETURN(auto found, Load(Confirm::kDurable));
  if (found->ledger_stamp == known.ledger_stamp) return found;
  if (!IsPast(*found) || known.ledger_stamp.empty()) {
    if (found->serial <= known.serial)
      warn_("Valkey has lost a change of aliases that this node had seen; check them");
    return found;
  }
  if (absl::Status put = Publish(known, found->ledger_stamp); !put.ok())
    return Unavailable("Valkey has lost changes of aliases: {}", MessageOf(put));
  warn_("Valkey had lost changes of aliases, which this node has put back");
  return Load(Confirm::kNo);
}

absl::StatusOr<std::shared_ptr<const Registry::Snapshot>> Registry::Refresh() {
  ASSIGN_OR_RETURN(const Answer stamp, valkey_.Run({"HGET", key_, "stamp"}));
  if (auto known = snapshot(); known->stamp == stamp.text()) return known;
  const std::lock_guard refreshing(refresh_mutex_);
  const std::shared_ptr<const Snapshot> known = snapshot();
  ASSIGN_OR_RETURN(auto found, Load(Confirm::kNo));
  if (known->serial > 0 && found->ledger_stamp != known->ledger_stamp &&
      (found->serial <= known->serial || IsPast(*found))) {
    ASSIGN_OR_RETURN(found, Recover(*known));
  }
  if (found->ledger_stamp != known->ledger_stamp) past_ledgers_.push_back(known->ledger_stamp);
  if (past_ledgers_.size() > kPastLedgers) past_ledgers_.pop_front();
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
  return Publish({.ledger_stamp = std::to_string(NewStamp()), .ledger = ledger}, stamp);
}

absl::Status Registry::Publish(const Snapshot& next, const std::string& old_stamp) const {
  const Command publish(kLedgerScript, {key_},
                        {std::to_string(NewStamp()), old_stamp, next.ledger.SerializeAsString(),
                         std::to_string(next.serial), next.ledger_stamp});
  ASSIGN_OR_RETURN(const Answer published, valkey_.Run(publish, Confirm::kDurable));
  return published.number() == 1 ? absl::OkStatus()
                                 : Aborted("another node has changed the ledger");
}

}  // namespace factord::kvstore::cluster
