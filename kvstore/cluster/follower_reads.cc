// Reading from a node's local copy, and from the shards beside it.

#include "kvstore/cluster/follower.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

absl::Status Follower::CheckReadable() const {
  if (state().version() == 0) return NotFound("model {} has been deleted", Quoted(name_));
  if (!damaged_) return absl::OkStatus();
  return DataLoss(
      "model {} is not served, since Valkey has lost some of its writes; restore a checkpoint",
      Quoted(name_));
}

ReadView Follower::ViewBy(std::shared_ptr<Reader> reader, ReadWriteLock::Shared lock) const {
  return ReadView(local_copy_.metadata(), state().version(), state().first_version(),
                  std::move(lock), std::move(reader));
}

absl::StatusOr<ReadView> Follower::Read() const {
  ReadWriteLock::Shared lock = lock_.Share();
  RETURN_IF_ERROR(CheckReadable());
  return ViewBy(std::make_shared<Reader>(node_, local_copy_, &head_), std::move(lock));
}

absl::Status Follower::CatchUpFor(const ReadOptions& options) {
  const auto is_behind = [&] {
    return version_ < options.min_version || lag() > node_.settings.max_lag;
  };
  if (!is_behind()) return absl::OkStatus();
  if (!options.may_block) return WouldBlock();
  const Turn turn = TakeTurn();
  return is_behind() ? Reach(options.min_version) : absl::OkStatus();
}

absl::Status Follower::ReadRows(const ReadOptions& options, Store::Reading read) {
  constexpr int kMaxTries = 32;
  RETURN_IF_ERROR(CatchUpFor(options));
  for (int tries = 1;; ++tries) {
    // The writer may be waiting for a reader that waits for Valkey.
    if (!options.may_block && lock_.has_waiting_writer()) return WouldBlock();
    ReadWriteLock::Shared lock = lock_.Share();
    RETURN_IF_ERROR(CheckReadable());
    const auto reader = std::make_shared<Reader>(node_, local_copy_, &head_, options.may_block);
    absl::Status status = read(ViewBy(reader, std::move(lock)));
    const Reader::Miss& miss = reader->miss();
    if (status.ok() || !options.may_block || !(miss.stale || miss.resident) || tries == kMaxTries)
      return status;
    RETURN_IF_ERROR(ResolveMiss(miss));
  }
}

absl::Status Follower::ResolveMiss(const Reader::Miss& miss) {
  if (!miss.resident) {
    const Turn turn = TakeTurn();
    return Reconcile(miss);
  }
  const std::lock_guard loading(load_mutex_);
  Turn turn = TakeTurn();
  if (local_copy_.FindResident(*miss.resident) != nullptr) return absl::OkStatus();
  auto residents = Load({*miss.resident}, turn);
  if (absl::IsAborted(residents.status())) return absl::OkStatus();  // The next try asks again.
  RETURN_IF_ERROR(residents.status());
  lock_.Exclusively([&] { local_copy_.AddResident(std::move(residents->front())); });
  return absl::OkStatus();
}

TakeCells Follower::LoaderFor(ResidentPart& resident) const {
  return
      [this, &resident, part = PartOf(state(), resident.key().part)](std::span<const Cell> cells) {
        const size_t before = resident.bytes();
        resident.Apply(part, cells);
        node_.cache.Trim();
        const MemoryBudget& memory = node_.options.memory;
        if (memory.used() <= memory.limit()) return absl::OkStatus();
        return Within(fmt::format("this needs all of {} of model {} on one node",
                                  Quoted(resident.key().part), Quoted(name_)),
                      memory.CheckRoom(resident.bytes() - std::min(before, resident.bytes())));
      };
}

std::shared_ptr<Reader> Follower::NewReader() {
  auto reader = std::make_shared<Reader>(node_, local_copy_, &head_);
  reader->LoadResidentsBy([this, &reader = *reader](const ResidentPart::Key& key) {
    const Part& part = PartOf(state(), key.part);
    auto resident = std::make_unique<ResidentPart>(key, part, node_.options.memory);
    RETURN_IF_ERROR(reader.ScanCells(part, resident->shards(), LoaderFor(*resident)));
    lock_.Exclusively([&] { local_copy_.AddResident(std::move(resident)); });
    return absl::OkStatus();
  });
  return reader;
}

absl::StatusOr<std::shared_ptr<Changes>> Follower::Capture(const std::vector<Scan>& scans,
                                                           Turn& turn) {
  RETURN_IF_ERROR(CheckReadable());
  const State start = state();
  std::vector<std::string> names(scans.size());
  std::ranges::transform(scans, names.begin(), &Scan::part);
  const auto changes =
      std::make_shared<Changes>(start, local_copy_.overlay(), names, node_.options.memory);
  std::erase_if(watches_, [](const auto& watch) { return watch.expired(); });
  watches_.push_back(changes);

  const Digests digests = local_copy_.overlay().digests();
  turn.unlock();

  uint64_t newest = 0;
  bool met_stray = false;
  for (const Scan& scan : scans) {
    const Part& part = PartOf(start, scan.part);
    if (part.count() == 0) continue;
    ASSIGN_OR_RETURN(const std::vector<Mark> marks,
                     node_.shards.Scan(part.place(), scan.shards, scan.take));
    for (const Mark& mark : marks) {
      newest = std::max(newest, mark.version);
      met_stray =
          met_stray || (mark.version <= start.version() && !digests.Has(mark.shard, mark.digest));
    }
  }

  turn.lock();
  RETURN_IF_ERROR(Reach(newest));
  if (met_stray || state().version() < newest) {
    changes->End(Aborted("Valkey had old rows of model {}; try again", Quoted(name_)))
        .IgnoreError();
    RETURN_IF_ERROR(Audit());
  }
  RETURN_IF_ERROR(CheckReadable());
  RETURN_IF_ERROR(changes->End());
  return changes;
}

absl::StatusOr<std::vector<std::unique_ptr<ResidentPart>>> Follower::Load(
    const std::vector<ResidentPart::Key>& keys, Turn& turn) {
  std::vector<std::unique_ptr<ResidentPart>> residents;
  std::vector<Scan> scans;
  for (const ResidentPart::Key& key : keys) {
    ResidentPart& resident = *residents.emplace_back(
        std::make_unique<ResidentPart>(key, PartOf(state(), key.part), node_.options.memory));
    scans.push_back({key.part, resident.shards(), [load = LoaderFor(resident)](const Cells& cells) {
                       return load(Unpack(cells));
                     }});
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<Changes> changes, Capture(scans, turn));
  for (const std::unique_ptr<ResidentPart>& resident : residents) {
    const Part& part = PartOf(state(), resident->key().part);
    if (!resident->Matches(part))
      return Aborted("table {} was changed while it was read", Quoted(resident->key().part));
    const std::vector<Cell> changed = changes->CellsOf(part.place());
    resident->ClearLinks(changed);
    RETURN_IF_ERROR(LoaderFor(*resident)(changed));
  }
  return residents;
}

}  // namespace factord::kvstore::cluster
