// The CPU and memory that this process may use, and the memory that it does use.

#ifndef FACTORD_SERVICE_BASE_RESOURCES_H_
#define FACTORD_SERVICE_BASE_RESOURCES_H_

#include <cstddef>
#include <filesystem>
#include <vector>

namespace factord::service {

using Cgroups = std::vector<std::filesystem::path>;

// Returns the directories of the process's cgroups. A container sees its own as the root, and a
// systemd service lies below that.
Cgroups FindCgroups(const std::filesystem::path& root = "/sys/fs/cgroup",
                    const std::filesystem::path& membership = "/proc/self/cgroup");

// Returns the number of cores that the process may run on, or fewer if a cgroup has a CPU quota.
int AvailableCores(const Cgroups& cgroups = FindCgroups());

// Returns the machine's memory in bytes, or less if a cgroup has a limit.
size_t AvailableMemory(const Cgroups& cgroups = FindCgroups());

// Returns the process's resident set size.
size_t ResidentBytes();

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_RESOURCES_H_
