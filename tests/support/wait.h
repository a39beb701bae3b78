// The way for a test to wait for another thread or process.

#ifndef FACTORD_TESTS_SUPPORT_WAIT_H_
#define FACTORD_TESTS_SUPPORT_WAIT_H_

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

namespace factord {

// Polls until `condition` holds, and ends the test if that takes more than a minute.
inline void WaitUntil(const std::string& what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("gave up waiting until " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace factord

#endif  // FACTORD_TESTS_SUPPORT_WAIT_H_
