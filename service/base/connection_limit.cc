#include "service/base/connection_limit.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace factord::service {
namespace {

size_t MaxDescriptors() {
  rlimit files{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur;
}

}  // namespace

size_t ConnectionLimit::limit() const {
  const size_t affordable = std::min(MaxDescriptors(), budget_.capacity() / options_.bytes_each);
  const auto part = static_cast<size_t>(options_.part * static_cast<double>(affordable));
  return std::clamp<size_t>(part, 1, options_.max_connections);
}

size_t ConnectionLimit::grace() const { return std::clamp<size_t>(limit() / 16, 2, 32); }

void ConnectionLimit::Count(size_t open) {
  budget_.RecountConnections(std::exchange(open_, open) * options_.bytes_each,
                             open * options_.bytes_each);
}

size_t ConnectionLimit::Excess(size_t open, int descriptor) const {
  if (const size_t most = limit(); open >= most) return open + 1 - most;
  // A new descriptor is the lowest that is free. The last ones are for the models' files.
  return std::cmp_greater(descriptor, MaxDescriptors() / 8 * 7) ? 1 : 0;
}

std::vector<size_t> ConnectionLimit::ChooseToClose(std::span<const ConnectionState> states,
                                                   size_t count) const {
  std::vector<size_t> idle;
  size_t untrusted = 0;
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i].busy) continue;
    idle.push_back(i);
    untrusted += states[i].trusted ? 0 : 1;
  }
  count = std::min(count, idle.size() - std::min(idle.size(), grace() - 1));
  const bool untrusted_first = untrusted > states.size() / 4;
  std::ranges::partial_sort(
      idle, idle.begin() + static_cast<std::ptrdiff_t>(count), {}, [&](size_t i) {
        return std::pair(untrusted_first && states[i].trusted, states[i].idle_since);
      });
  idle.resize(count);
  return idle;
}

}  // namespace factord::service
