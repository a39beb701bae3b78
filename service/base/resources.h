// What this process may use of the machine, and does.

#ifndef FACTORD_SERVICE_BASE_RESOURCES_H_
#define FACTORD_SERVICE_BASE_RESOURCES_H_

#include <cstddef>
#include <filesystem>
#include <vector>

namespace factord::service {

using Cgroups = std::vector<std::filesystem::path>;

// The directories of the cgroups that it is in. A container sees its own as the root, and a systemd
// service lies below that.
Cgroups FindCgroups(const std::filesystem::path& root = "/sys/fs/cgroup",
                    const std::filesystem::path& membership = "/proc/self/cgroup");

// The cores that it may run on, or fewer if a cgroup has a CPU quota.
int AvailableCores(const Cgroups& cgroups = FindCgroups());

// The machine's memory, or less if a cgroup has a limit.
size_t AvailableMemory(const Cgroups& cgroups = FindCgroups());

// What it has in memory now.
size_t ResidentBytes();

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_RESOURCES_H_
