#include "kvstore/update/merger.h"

#include <dlfcn.h>

#include <cmath>
#include <functional>
#include <map>
#include <mutex>

#include "kvstore/base/bounds.h"
#include "kvstore/base/name.h"
#include "kvstore/update/built_in_mergers.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

constexpr const char* kAccumulate = "accumulate";
constexpr const char* kMeanMerger = "mean";
constexpr const char* kClipNorm = "clip_norm";
constexpr const char* kMedian = "median";
constexpr const char* kTrimmedMean = "trimmed_mean";
constexpr size_t kMaxConfigBytes = 4096;

class LoadedMerger final : public Merger {
 public:
  explicit LoadedMerger(const FactordMerger& calls) : calls_(calls) {}

  const char* Add(FactordStep& step, const FactordContribution& contribution) override {
    return calls_.add(&step, &contribution);
  }

  void Finish(FactordStep& step, uint32_t merged) override {
    if (calls_.finish != nullptr) calls_.finish(&step, merged);
  }

 private:
  const FactordMerger& calls_;
};

using MergerFactory = std::function<absl::StatusOr<std::unique_ptr<Merger>>(const v1::Merger&)>;

const std::map<std::string, MergerFactory>& BuiltInFactories() {
  static const std::map<std::string, MergerFactory> factories = {
      {kAccumulate, [](const v1::Merger& /*settings*/) { return NewAccumulate(); }},
      {kMeanMerger, [](const v1::Merger& /*settings*/) { return NewMean(); }},
      {kClipNorm, [](const v1::Merger& settings) { return NewClipNorm(settings.max_norm()); }},
      {kMedian, [](const v1::Merger& /*settings*/) { return NewMedian(); }},
      {kTrimmedMean, [](const v1::Merger& settings) { return NewTrimmedMean(settings.trim()); }}};
  return factories;
}

// Factories are only ever added.
struct Registry {
  std::mutex mutex;
  std::map<std::string, MergerFactory> factories = BuiltInFactories();
};

Registry& TheRegistry() {
  static Registry registry;
  return registry;
}

absl::StatusOr<const MergerFactory*> FindFactory(const std::string& name) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.factories.find(name);
  if (found != registry.factories.end()) return &found->second;
  return InvalidArgument("merger.name is {}; the server has {}, and --merger loads others",
                         Quoted(name), QuotedKeys(registry.factories));
}

absl::StatusOr<const FactordMerger*> OpenLibrary(const std::string& path) {
  // A bare name would be looked for among the system's libraries.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return InvalidArgument("{}", Printable(dlerror()));
  const auto entry = reinterpret_cast<decltype(&factord_merger)>(dlsym(library, "factord_merger"));
  if (entry == nullptr) return InvalidArgument("it does not define factord_merger()");
  const FactordMerger* const calls = entry();
  if (calls == nullptr) return InvalidArgument("its factord_merger() gave NULL");
  if (calls->version == 0 || calls->version > FACTORD_MERGER_VERSION) {
    return InvalidArgument("it is for version {} of factord/merger.h, and this server has {}",
                           calls->version, FACTORD_MERGER_VERSION);
  }
  if (calls->name == nullptr || calls->add == nullptr) {
    return InvalidArgument("its name or its add is NULL");
  }
  RETURN_IF_ERROR(CheckName("its name", calls->name));
  return calls;
}

}  // namespace

absl::StatusOr<v1::Merger> ResolveMerger(v1::Merger merger) {
  if (!merger.has_name()) merger.set_name(kAccumulate);
  const std::string& name = merger.name();
  RETURN_IF_ERROR(CheckName("merger.name", name));
  const auto not_taken = [&](const char* field) {
    return InvalidArgument("the merger {} takes no {}; leave it out", Quoted(name), field);
  };
  if (merger.has_max_norm() && name != kClipNorm) return not_taken("max_norm");
  if (merger.has_trim() && name != kTrimmedMean) return not_taken("trim");
  if (merger.has_config() && BuiltInFactories().contains(name)) return not_taken("config");
  if (name == kClipNorm) {
    if (!merger.has_max_norm()) merger.set_max_norm(1);
    RETURN_IF_ERROR(CheckBetween("merger.max_norm", merger.max_norm(), kSmallestEpsilon));
  }
  if (name == kTrimmedMean && !merger.has_trim()) merger.set_trim(0.25);
  if (std::isnan(merger.trim()) || merger.trim() < 0 || merger.trim() >= 0.5) {
    return InvalidArgument("merger.trim is {}; it must be at least 0 and below 0.5", merger.trim());
  }
  if (merger.config().size() > kMaxConfigBytes || merger.config().find('\0') != std::string::npos) {
    return InvalidArgument("merger.config may have up to {} bytes, and no NUL", kMaxConfigBytes);
  }
  return merger;
}

bool KeepsLoneGradient(const v1::Merger& resolved) {
  const std::string& name = resolved.name();
  return name == kAccumulate || name == kMeanMerger || name == kMedian || name == kTrimmedMean;
}

absl::StatusOr<std::unique_ptr<Merger>> NewMerger(const v1::Merger& resolved) {
  ASSIGN_OR_RETURN(const MergerFactory* factory, FindFactory(resolved.name()));
  return (*factory)(resolved);
}

absl::StatusOr<std::string> LoadMerger(const std::string& path) {
  const std::string context = "cannot load the merger " + Printable(path);
  ASSIGN_OR_RETURN(const FactordMerger* calls, Within(context, OpenLibrary(path)));
  const auto factory =
      [calls](const v1::Merger& settings) -> absl::StatusOr<std::unique_ptr<Merger>> {
    const char* const fault =
        calls->check == nullptr ? nullptr : calls->check(settings.config().c_str());
    if (fault == nullptr) return std::make_unique<LoadedMerger>(*calls);
    return InvalidArgument("merger.config is {}: {}", Quoted(settings.config()), Printable(fault));
  };
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.factories.try_emplace(calls->name, factory).second) return calls->name;
  return AlreadyExists("{}: there is one called {} already", context, Quoted(calls->name));
}

}  // namespace factord::kvstore
