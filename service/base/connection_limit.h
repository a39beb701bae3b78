#ifndef FACTORD_SERVICE_BASE_CONNECTION_LIMIT_H_
#define FACTORD_SERVICE_BASE_CONNECTION_LIMIT_H_

#include <cstddef>
#include <span>
#include <vector>

#include "service/base/request_budget.h"

namespace factord::service {

struct ConnectionState {
  bool busy = false;     // The server is at work on a call of it.
  bool trusted = false;  // It has made a call that needs a role.
  Progress::Clock::time_point idle_since;
};

// How many connections a port keeps, and which give way to a new one. It belongs to one thread.
class ConnectionLimit {
 public:
  struct Options {
    size_t most = 0;
    size_t bytes_each = 0;
    double part = 0;  // Of the budget's capacity and of the process's descriptors, at most.
  };

  ConnectionLimit(RequestBudget& budget, const Options& options)
      : budget_(budget), options_(options) {}
  ~ConnectionLimit() { Count(0); }
  ConnectionLimit(const ConnectionLimit&) = delete;
  ConnectionLimit& operator=(const ConnectionLimit&) = delete;

  size_t limit() const;

  // So many idle connections are left open even past the limit. Among busy ones, a probe would
  // otherwise be closed before it has spoken.
  size_t grace() const;

  // Charges the budget for this many.
  void Count(size_t open);

  // How many of the `open` ones should close for a new one that got `descriptor`.
  size_t Excess(size_t open, int descriptor) const;

  // The positions of up to `count` that are not busy, those idle longest first. Where strangers
  // are many they go before all others, so that a flood of them displaces only its own.
  std::vector<size_t> ChooseToClose(std::span<const ConnectionState> states, size_t count) const;

 private:
  RequestBudget& budget_;
  const Options options_;
  size_t open_ = 0;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_CONNECTION_LIMIT_H_
