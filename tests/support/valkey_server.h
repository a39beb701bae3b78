// A real Valkey server for tests.

#ifndef FACTORD_TESTS_SUPPORT_VALKEY_SERVER_H_
#define FACTORD_TESTS_SUPPORT_VALKEY_SERVER_H_

#include <sys/types.h>

#include <memory>
#include <string>

#include "tests/support/testing.h"

namespace factord {

// A `valkey-server` on a free loopback port, with an append-only file in a scratch directory. It is
// killed when this object is destroyed, or when the thread that started it ends.
class ValkeyServer {
 public:
  // Waits until the server accepts connections. Returns null if the program is not on the PATH.
  static std::unique_ptr<ValkeyServer> Start();

  ~ValkeyServer();
  ValkeyServer(const ValkeyServer&) = delete;
  ValkeyServer& operator=(const ValkeyServer&) = delete;

  std::string url() const { return "valkey://127.0.0.1:" + port_; }

 private:
  explicit ValkeyServer(const std::string& program);

  // Returns false if the server exits instead, as it does when its port has been taken.
  bool AwaitReady();

  ScratchDirectory directory_;
  const std::string port_;
  pid_t process_ = 0;  // It is 0 once the process has been reaped.
};

}  // namespace factord

#endif  // FACTORD_TESTS_SUPPORT_VALKEY_SERVER_H_
