// The limit on a port's open connections.

#ifndef FACTORD_SERVICE_BASE_CONNECTION_LIMIT_H_
#define FACTORD_SERVICE_BASE_CONNECTION_LIMIT_H_

#include <cstddef>
#include <span>
#include <vector>

#include "service/base/request_budget.h"

namespace factord::service {

struct ConnectionState {
  bool busy = false;     // The server is working on one of its calls.
  bool trusted = false;  // It has made a call that needs a role.
  Progress::Clock::time_point idle_since;
};

// Decides how many connections a port keeps, and which ones close to admit a new one. Not
// thread-safe.
class ConnectionLimit {
 public:
  struct Options {
    size_t max_connections = 0;
    size_t bytes_each = 0;
    double part = 0;  // The largest fraction of the budget, and of the process's descriptors.
  };

  ConnectionLimit(RequestBudget& budget, const Options& options)
      : budget_(budget), options_(options) {}
  ~ConnectionLimit() { Count(0); }
  ConnectionLimit(const ConnectionLimit&) = delete;
  ConnectionLimit& operator=(const ConnectionLimit&) = delete;

  size_t limit() const;

  // Returns how many idle connections stay open even past the limit. Among busy ones, a health
  // probe would otherwise be closed before it has sent its request.
  size_t grace() const;

  // Charges the budget for `open` connections, in place of the last count.
  void Count(size_t open);

  // Returns how many of the `open` connections should close for a new one that got `descriptor`.
  size_t Excess(size_t open, int descriptor) const;

  // Returns the positions of up to `count` connections that are not busy, the longest idle first.
  // If many are untrusted, those go first, so that a flood of them displaces no trusted one.
  std::vector<size_t> ChooseToClose(std::span<const ConnectionState> states, size_t count) const;

 private:
  RequestBudget& budget_;
  const Options options_;
  size_t open_ = 0;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_CONNECTION_LIMIT_H_
