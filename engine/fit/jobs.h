// The queue of a server's Fit jobs.

#ifndef FACTORD_ENGINE_FIT_JOBS_H_
#define FACTORD_ENGINE_FIT_JOBS_H_

#include <absl/status/statusor.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "engine/catalog/catalog.h"
#include "engine/fit/task.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

inline bool Unfinished(const v1::Job& job) {
  return job.state() == v1::JOB_STATE_QUEUED || job.state() == v1::JOB_STATE_RUNNING;
}

// Runs fits on threads of its own, and remembers how the last ones ended. Fits of different models
// run side by side, as far as the memory allows. A fit that leaves slow work is followed by an
// automatic one, which is queued before it ends. Destroying it cancels the rest.
//
// Thread-safe.
class Jobs {
 public:
  static constexpr size_t kMaxRunning = 4;
  static constexpr size_t kMaxUnfinished = 16;
  static constexpr size_t kMaxFinished = 100;

  // Is called for each job that has run. It must not call back into Jobs.
  using Listener = std::function<void(const v1::Job&)>;

  explicit Jobs(Catalog& catalog, Listener on_end = {});
  ~Jobs() { Stop(); }
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;

  // Queues a fit. Returns ABORTED while the model has another fit, unless that is automatic and so
  // gives way. A repeated request gets its first job or, if it was published before a restart, a
  // job that has succeeded.
  absl::StatusOr<v1::Job> Submit(FitTask task);

  // If no job is under way, begins the refit that has been due the longest.
  void Tick(Refits::Clock::time_point now);

  absl::StatusOr<v1::Job> Get(const std::string& id) const;

  // Returns the jobs oldest first, which is also the order of their ids.
  std::vector<v1::Job> List() const;

  absl::StatusOr<v1::Job> Cancel(const std::string& id);

  // Stops a job, which then fails with `error` unless it has published.
  void Fail(const std::string& id, const absl::Status& error);
  // Cancels the model's fit, and says whether it had one.
  bool CancelFitOf(const std::string& model);

  // Cancels every job and waits for the threads. Later jobs are refused.
  void Stop();

 private:
  struct Entry {
    v1::Job job;
    kvstore::RecentRequests request{1};  // The one that submitted it.
    std::unique_ptr<FitTask> task;       // While it is queued.
    std::stop_source stop;
    absl::Status failure;  // The argument of Fail.
    size_t bytes = 0;      // A generous guess at the memory that it will take.
  };

  // These need mutex_.
  absl::StatusOr<std::shared_ptr<Entry>> Find(const std::string& id) const;
  absl::StatusOr<std::optional<v1::Job>> FindRepeat(const FitTask& task);
  Entry& AddEntry(const FitTask& task);
  v1::Job Enqueue(FitTask task);
  bool IsBusy() const;
  std::shared_ptr<Entry> NextToRun() const;
  void Cancel(Entry& entry);
  void ForgetOldJobs();

  void Work();
  absl::StatusOr<uint64_t> Run(Entry& entry, FitTask task);
  std::optional<uint64_t> Settle(const v1::Job& job);
  void RecordRefit(const std::string& model, const absl::Status& outcome) const;

  Catalog& catalog_;
  const Listener on_end_;
  const std::string id_suffix_;
  Refits::Clock::time_point next_look_;  // Belongs to the caller of Tick.
  mutable std::mutex mutex_;             // Guards the entries and the two fields after them.
  std::deque<std::shared_ptr<Entry>> entries_;
  uint64_t next_id_;
  bool stopped_ = false;
  std::condition_variable changed_;
  std::vector<std::thread> threads_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_JOBS_H_
