// The settings of one node of a cluster.

#ifndef FACTORD_KVSTORE_CLUSTER_SETTINGS_H_
#define FACTORD_KVSTORE_CLUSTER_SETTINGS_H_

#include <chrono>
#include <string>

namespace factord::kvstore::cluster {

using Clock = std::chrono::steady_clock;

struct NodeSettings {
  std::string address;  // Other nodes reach this one here.
  std::chrono::milliseconds lease{5000};
  std::chrono::milliseconds max_lag{10'000};  // Past this, the node answers nothing from its cache.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_SETTINGS_H_
