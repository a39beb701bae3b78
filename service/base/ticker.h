#ifndef FACTORD_SERVICE_BASE_TICKER_H_
#define FACTORD_SERVICE_BASE_TICKER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace factord::service {

// Calls `tick` on a thread of its own, with a pause between calls, until it is destroyed.
class Ticker {
 public:
  Ticker(std::chrono::milliseconds pause, std::function<void()> tick)
      : thread_([pause, tick = std::move(tick)](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any stopped;
          while (!stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); }))
            tick();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_TICKER_H_
