#include "service/cluster/job_board.h"

#include <algorithm>
#include <thread>

#include "kvstore/cluster/node.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

// Replaces a job's post. If its node has changed the post meanwhile, returns that post instead.
constexpr kvstore::Script kAmendScript{R"(
local post = redis.call('HGET', KEYS[1], ARGV[1])
if post ~= ARGV[2] then return post end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]))"};

absl::Status SilenceOf(const std::string& address) {
  return Unavailable("its node, {}, has stopped or lost touch with Valkey", Printable(address));
}

std::string PostOf(const std::string& address, const v1::Job& job) {
  return address + "\n" + job.SerializeAsString();
}

}  // namespace

JobBoard::JobBoard(engine::ClusterBackend& cluster, engine::Jobs& jobs)
    : cluster_(cluster),
      node_(cluster.node()),
      jobs_(jobs),
      key_(node_.valkey().prefix() + ":jobs") {}

void JobBoard::Tend(const v1::Job& job) {
  const std::shared_ptr<kvstore::cluster::ClusterStore> store = node_.Open(job.model());
  if (store->head().FindEndOfJob(job.id()).value_or(std::nullopt) == 0U) {
    jobs_.Fail(job.id(), SilenceOf(node_.settings().address));
  } else {
    store->Claim().IgnoreError();
  }
}

absl::Status JobBoard::Post() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> posts;
  kvstore::Command set("HSET", key_);
  bool has_new = false;
  for (const v1::Job& job : jobs_.List()) {
    if (engine::Unfinished(job)) Tend(job);
    const std::string& post = posts[job.id()] = PostOf(node_.settings().address, job);
    const auto before = posted_.find(job.id());
    has_new = has_new || before == posted_.end();
    if (before == posted_.end() || before->second != post) set.Add(job.id()).Add(post);
  }
  if (set.words() > 2) RETURN_IF_ERROR(node_.valkey().Run(set).status());
  posted_ = std::move(posts);
  return has_new ? ForgetOldJobs() : absl::OkStatus();
}

absl::Status JobBoard::ForgetOldJobs() const {
  ASSIGN_OR_RETURN(std::vector<v1::Job> jobs, List());
  std::erase_if(jobs, engine::Unfinished);
  if (jobs.size() <= engine::Jobs::kMaxFinished) return absl::OkStatus();
  kvstore::Command remove("HDEL", key_);
  for (size_t i = 0; i < jobs.size() - engine::Jobs::kMaxFinished; ++i) remove.Add(jobs[i].id());
  return node_.valkey().Run(remove).status();
}

// Says whether a job that another process has posted as unfinished is still under way.
absl::StatusOr<bool> JobBoard::IsAlive(const v1::Job& job, const std::string& address) const {
  const std::shared_ptr<kvstore::cluster::ClusterStore> store = node_.Open(job.model());
  ASSIGN_OR_RETURN(const std::optional<uint64_t> end, store->head().FindEndOfJob(job.id()));
  if (end == 0U || address == node_.settings().address) return false;
  // After an outage of Valkey, a live node needs a moment to take its lease back.
  for (int attempts = 0; attempts < 10; ++attempts) {
    ASSIGN_OR_RETURN(const kvstore::Answer lease, node_.valkey().Run(store->head().LeaseCommand()));
    if (kvstore::cluster::Lease{std::string(lease.text())}.address() == address) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return false;
}

absl::StatusOr<v1::Job> JobBoard::Read(std::string_view posted) const {
  const std::string address(posted.substr(0, posted.find('\n')));
  v1::Job job;
  if (!job.ParseFromString(std::string(posted.substr(posted.find('\n') + 1)))) {
    return DataLoss("a job in Valkey's key {} is malformed", key_);
  }
  if (absl::StatusOr<v1::Job> own = jobs_.Get(job.id()); own.ok() || !engine::Unfinished(job)) {
    return own.value_or(job);
  }
  ASSIGN_OR_RETURN(const bool alive, IsAlive(job, address));
  if (alive) return job;
  const absl::StatusOr<uint64_t> version = node_.Open(job.model())->EndJob(job.id());
  if (!version.ok()) return job;  // It cannot be settled while Valkey refuses writes.
  job.set_state(*version == 0 ? v1::JOB_STATE_FAILED : v1::JOB_STATE_SUCCEEDED);
  job.set_version(*version);
  if (*version == 0) job.set_error(MessageOf(SilenceOf(address)));
  ASSIGN_OR_RETURN(
      const kvstore::Answer latest,
      node_.valkey().Run(kvstore::Command(kAmendScript, {key_},
                                          {job.id(), std::string(posted), PostOf(address, job)})));
  return latest.text().empty() ? job : Read(latest.text());
}

absl::StatusOr<v1::Job> JobBoard::Get(const std::string& id) const {
  if (absl::StatusOr<v1::Job> own = jobs_.Get(id); own.ok()) return own;
  ASSIGN_OR_RETURN(const kvstore::Answer posted, node_.valkey().Run({"HGET", key_, id}));
  if (posted.text().empty()) {
    return NotFound("there is no job {}; the cluster keeps the last {}", Quoted(id),
                    engine::Jobs::kMaxFinished);
  }
  ASSIGN_OR_RETURN(v1::Job job, Read(posted.text()));
  // A client that learns of the success from this node must find the model on this node too.
  if (job.state() == v1::JOB_STATE_SUCCEEDED) RETURN_IF_ERROR(cluster_.Refresh(job.model()));
  return job;
}

absl::StatusOr<std::vector<v1::Job>> JobBoard::List() const {
  ASSIGN_OR_RETURN(const kvstore::Answer posts, node_.valkey().Run({"HVALS", key_}));
  std::vector<v1::Job> jobs = jobs_.List();
  for (size_t i = 0; i < posts.size(); ++i) {
    ASSIGN_OR_RETURN(v1::Job job, Read(posts[i].text()));
    if (std::ranges::count(jobs, job.id(), &v1::Job::id) == 0) jobs.push_back(std::move(job));
  }
  std::ranges::sort(jobs, {}, &v1::Job::id);
  return jobs;
}

}  // namespace factord::service
