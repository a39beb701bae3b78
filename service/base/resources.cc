#include "service/base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <thread>

namespace factord::service {
namespace {

// Returns the cgroup's quota in cores. Without one, cgroup v2 says "max" and v1 says -1.
std::optional<double> CpuQuota(const std::filesystem::path& cgroup) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup / "cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

}  // namespace

Cgroups FindCgroups(const std::filesystem::path& root, const std::filesystem::path& membership) {
  constexpr std::string_view kVersion2 = "0::/";
  Cgroups cgroups = {root};
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(kVersion2)) continue;
    for (const auto& name : std::filesystem::path(line.substr(kVersion2.size()))) {
      cgroups.push_back(cgroups.back() / name);
    }
  }
  return cgroups;
}

int AvailableCores(const Cgroups& cgroups) {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : static_cast<int>(std::thread::hardware_concurrency());
  for (const auto& cgroup : cgroups) cores = std::min(cores, CpuQuota(cgroup).value_or(cores));
  return std::max(1, static_cast<int>(std::ceil(cores)));
}

size_t AvailableMemory(const Cgroups& cgroups) {
  size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  // Without a limit, cgroup v2 says "max" and v1 a huge number.
  for (const auto& cgroup : cgroups) {
    for (const char* file : {"memory.max", "memory/memory.limit_in_bytes"}) {
      if (size_t limit = 0; std::ifstream(cgroup / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

size_t ResidentBytes() {
  size_t virtual_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace factord::service
