#include "engine/fit/jobs.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "engine/fit/fit.h"
#include "kvstore/base/parallel.h"
#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::engine {
namespace {

// Returns the first job id. Ids count up from the time, so that a restarted server reuses none.
uint64_t FirstId() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

void Record(const absl::StatusOr<uint64_t>& version, v1::Job& job) {
  if (version.ok()) {
    job.set_state(v1::JOB_STATE_SUCCEEDED);
    job.set_version(*version);
  } else if (job.automatic() && IsNoGain(version.status())) {
    job.set_state(v1::JOB_STATE_SUCCEEDED);
    job.set_notice(MessageOf(version.status()));
  } else if (absl::IsCancelled(version.status())) {
    job.set_state(v1::JOB_STATE_CANCELLED);
  } else {
    job.set_state(v1::JOB_STATE_FAILED);
    job.set_error(MessageOf(version.status()));
  }
}

// A Fit builds a model beside the old one, and several times as much as its rows.
size_t GuessBytes(const Catalog& catalog, const FitTask& task) {
  size_t bytes = 8 * task.bytes();
  if (const auto model = catalog.Find(task.model); model.ok()) {
    if (const auto view = (*model)->store().Read(); view.ok()) bytes += 3 * view->sizes().bytes;
  }
  return bytes;
}

bool IsDue(const LiveModel& model) {
  const absl::StatusOr<kvstore::ReadView> view = model.store().Read();
  if (!view.ok() || !model.store().disk_failure().ok() || model.store().IsWrittenElsewhere())
    return false;
  const absl::StatusOr<Statistics> statistics = ReadStatistics(*view);
  if (!statistics.ok() || view->sizes().history_pairs == 0) return false;
  const auto learner = model.LearnerAt(*view);
  return learner.ok() && (*learner)->RefitIsDue(*statistics);
}

FitTask AutomaticTask(const Catalog& catalog, const std::string& model, Occasion occasion) {
  return {.model = model, .memory = kvstore::MemoryCharge(catalog.memory()), .occasion = occasion};
}

bool IsFollowedUp(const Catalog& catalog, const std::string& name) {
  const auto model = catalog.Find(name);
  if (!model.ok()) return false;
  const absl::StatusOr<kvstore::ReadView> view = (*model)->store().Read();
  return view.ok() && WantsFollowUp(ReadStatistics(*view).value_or(Statistics()));
}

std::shared_ptr<LiveModel> LongestDue(const Catalog& catalog, Refits::Clock::time_point now) {
  std::shared_ptr<LiveModel> chosen;
  for (const std::shared_ptr<LiveModel>& model : catalog.List()) {
    const auto since = model->refits().not_before();
    if (since > now || !IsDue(*model)) continue;
    chosen = model;
    now = since;
  }
  return chosen;
}

}  // namespace

Jobs::Jobs(Catalog& catalog, Listener on_end)
    : catalog_(catalog),
      on_end_(std::move(on_end)),
      id_suffix_(catalog.backend().NewJobIdSuffix()),
      next_id_(FirstId()) {
  for (size_t i = 0; i < kMaxRunning; ++i) threads_.emplace_back([this] { Work(); });
}

Jobs::Entry& Jobs::AddEntry(const FitTask& task) {
  Entry& entry = *entries_.emplace_back(std::make_shared<Entry>());
  entry.job.set_id(fmt::format("{:012x}{}", next_id_++, id_suffix_));
  entry.job.set_model(task.model);
  entry.job.set_state(v1::JOB_STATE_QUEUED);
  entry.job.set_automatic(task.is_automatic());
  entry.request.Add(kvstore::Applied(task.key, 0));
  return entry;
}

absl::StatusOr<std::optional<v1::Job>> Jobs::FindRepeat(const FitTask& task) {
  RETURN_IF_ERROR(kvstore::CheckRequestId(task.key.id));
  for (const auto& entry : entries_) {
    if (entry->job.model() != task.model) continue;
    ASSIGN_OR_RETURN(const std::optional<uint64_t> submitted, entry->request.Find(task.key));
    if (submitted) return entry->job;
  }
  const auto model = catalog_.Find(task.model);
  if (!model.ok()) return std::nullopt;
  ASSIGN_OR_RETURN(const std::optional<uint64_t> version, (*model)->store().FindRequest(task.key));
  if (!version) return std::nullopt;
  v1::Job& job = AddEntry(task).job;
  Record(*version, job);
  ForgetOldJobs();
  return job;
}

absl::StatusOr<v1::Job> Jobs::Submit(FitTask task) {
  const absl::Status checked = task.Check(catalog_);
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const std::optional<v1::Job> earlier, FindRepeat(task));
  if (earlier) return *earlier;
  RETURN_IF_ERROR(checked);
  if (stopped_) return Unavailable("the server is shutting down");
  size_t unfinished = 0;
  for (const auto& entry : entries_) {
    if (entry->job.automatic() && entry->job.model() == task.model) Cancel(*entry);
    if (!Unfinished(entry->job) || entry->stop.stop_requested() || entry->job.automatic()) continue;
    if (entry->job.model() == task.model) {
      return Aborted("job {} is fitting model {} already; wait for it, or cancel it",
                     entry->job.id(), Quoted(task.model));
    }
    ++unfinished;
  }
  if (unfinished == kMaxUnfinished) {
    return Because(
        Refusal::kOverloaded,
        ResourceExhausted("{} fits are waiting or running; try again later", kMaxUnfinished));
  }
  return Enqueue(std::move(task));
}

bool Jobs::IsBusy() const {
  return stopped_ ||
         std::ranges::any_of(entries_, [](const auto& entry) { return Unfinished(entry->job); });
}

void Jobs::Tick(Refits::Clock::time_point now) {
  if (now < next_look_) return;
  next_look_ = now + std::chrono::milliseconds(250);
  const std::shared_ptr<LiveModel> model = LongestDue(catalog_, now);
  const std::lock_guard lock(mutex_);
  if (model == nullptr || IsBusy()) return;
  Enqueue(AutomaticTask(catalog_, model->name(), Occasion::kRefit));
}

v1::Job Jobs::Enqueue(FitTask task) {
  task.WatchModel(catalog_);
  Entry& entry = AddEntry(task);
  task.key.job = entry.job.id();
  entry.bytes = GuessBytes(catalog_, task);
  entry.task = std::make_unique<FitTask>(std::move(task));
  changed_.notify_all();
  return entry.job;
}

absl::StatusOr<std::shared_ptr<Jobs::Entry>> Jobs::Find(const std::string& id) const {
  for (const auto& entry : entries_) {
    if (entry->job.id() == id) return entry;
  }
  return NotFound("there is no job {}; the server keeps the last {} until it stops", Quoted(id),
                  kMaxFinished);
}

absl::StatusOr<v1::Job> Jobs::Get(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const auto entry, Find(id));
  return entry->job;
}

std::vector<v1::Job> Jobs::List() const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Job> jobs;
  for (const auto& entry : entries_) jobs.push_back(entry->job);
  return jobs;
}

void Jobs::Cancel(Entry& entry) {
  entry.stop.request_stop();
  if (entry.job.state() != v1::JOB_STATE_QUEUED) return;
  entry.job.set_state(v1::JOB_STATE_CANCELLED);
  entry.task.reset();
}

absl::StatusOr<v1::Job> Jobs::Cancel(const std::string& id) {
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const auto entry, Find(id));
  Cancel(*entry);
  ForgetOldJobs();
  return entry->job;
}

void Jobs::Fail(const std::string& id, const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Entry> entry = Find(id).value_or(nullptr);
  if (entry == nullptr || !Unfinished(entry->job)) return;
  entry->failure = error;
  Cancel(*entry);
  if (!Unfinished(entry->job)) Record(error, entry->job);
}

bool Jobs::CancelFitOf(const std::string& model) {
  const std::lock_guard lock(mutex_);
  bool found = false;
  for (const auto& entry : entries_) {
    if (entry->job.model() != model || !Unfinished(entry->job)) continue;
    Cancel(*entry);
    found = true;
  }
  ForgetOldJobs();
  return found;
}

void Jobs::Stop() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    for (const auto& entry : entries_) Cancel(*entry);
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Jobs::ForgetOldJobs() {
  const auto finished = [](const auto& entry) { return !Unfinished(entry->job); };
  for (size_t count = std::ranges::count_if(entries_, finished); count > kMaxFinished; --count) {
    entries_.erase(std::ranges::find_if(entries_, finished));
  }
}

// A job waits if it might crowd out one that is running, or be crowded out. One automatic job runs
// at a time, since it must not keep a requested one waiting.
std::shared_ptr<Jobs::Entry> Jobs::NextToRun() const {
  std::set<std::string_view> busy_models;
  size_t promised = 0;
  bool runs_automatic = false;
  for (const auto& entry : entries_) {
    if (entry->job.state() != v1::JOB_STATE_RUNNING) continue;
    busy_models.insert(entry->job.model());
    promised += entry->bytes;
    runs_automatic = runs_automatic || entry->job.automatic();
  }
  for (const auto& entry : entries_) {
    if (entry->task == nullptr || busy_models.contains(entry->job.model())) continue;
    if (runs_automatic && entry->job.automatic()) continue;
    if (busy_models.empty() || catalog_.memory().HasRoom(promised + entry->bytes)) return entry;
  }
  return nullptr;
}

void Jobs::Work() {
  kvstore::LowerThreadPriority();
  std::unique_lock lock(mutex_);
  while (true) {
    std::shared_ptr<Entry> entry;
    changed_.wait(lock, [&] { return stopped_ || (entry = NextToRun()) != nullptr; });
    if (stopped_) return;
    const std::unique_ptr<FitTask> task = std::move(entry->task);
    entry->job.set_state(v1::JOB_STATE_RUNNING);
    const v1::Job job = entry->job;
    lock.unlock();
    absl::StatusOr<uint64_t> version = Run(*entry, std::move(*task));
    kvstore::ReturnFreeMemory();
    const std::optional<uint64_t> published = version.ok() ? *version : Settle(job);
    if (!published) return;  // It stays running, for another server to settle.
    if (*published > 0) version = *published;
    if ((job.automatic() && !IsNoGain(version.status())) || version.ok())
      RecordRefit(job.model(), version.status());
    const bool is_followed_up = version.ok() && IsFollowedUp(catalog_, job.model());
    lock.lock();
    if (is_followed_up && !stopped_ && !entry->stop.stop_requested())
      entry->job.set_next_job(
          Enqueue(AutomaticTask(catalog_, job.model(), Occasion::kFollowUp)).id());
    Record(version, entry->job);
    if (on_end_) on_end_(entry->job);
    ForgetOldJobs();
    changed_.notify_all();
  }
}

void Jobs::RecordRefit(const std::string& model, const absl::Status& outcome) const {
  if (const auto found = catalog_.Find(model); found.ok())
    (*found)->refits().Record(outcome, Refits::Clock::now());
  if (outcome.ok() || absl::IsCancelled(outcome)) return;
  catalog_.Warn(fmt::format("model {} skips a refit: {}", Quoted(model), MessageOf(outcome)));
}

// Returns the version that a job has published although it has met an error, or 0. It waits
// for the store if need be, and returns nothing if the server stops first.
std::optional<uint64_t> Jobs::Settle(const v1::Job& job) {
  constexpr std::chrono::milliseconds kRetryTime{200};
  while (true) {
    if (const absl::StatusOr<uint64_t> version = catalog_.backend().EndJob(job); version.ok())
      return *version;
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, kRetryTime, [this] { return stopped_; })) return std::nullopt;
  }
}

absl::StatusOr<uint64_t> Jobs::Run(Entry& entry, FitTask task) {
  const auto report = [&](const v1::FitProgress& progress) {
    const std::lock_guard lock(mutex_);
    *entry.job.mutable_progress() = progress;
  };
  try {
    absl::StatusOr<uint64_t> version =
        Fit(catalog_, std::move(task), entry.stop.get_token(), report);
    // A delete can take the model away before the fit has seen that it is to stop.
    if (version.ok() || !entry.stop.stop_requested()) return version;
    const std::lock_guard lock(mutex_);
    return entry.failure.ok() ? Cancelled("the fit was cancelled") : entry.failure;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("the server ran out of memory");
  }
}

}  // namespace factord::engine
