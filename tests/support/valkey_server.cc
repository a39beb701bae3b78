#include "tests/support/valkey_server.h"

#include <absl/cleanup/cleanup.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <sstream>

#include "tests/support/wait.h"

namespace factord {
namespace {

// Returns the program's path, or an empty string if it is not on the PATH.
std::string FindProgram(const std::string& name) {
  const char* const path = std::getenv("PATH");
  std::istringstream directories(path == nullptr ? "" : path);
  for (std::string directory; std::getline(directories, directory, ':');) {
    std::string program = std::filesystem::path(directory) / name;
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  return "";
}

std::string FreeLoopbackPort() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  const absl::Cleanup close_probe = [probe] { close(probe); };
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(probe, generic, size) != 0 || getsockname(probe, generic, &size) != 0)
    throw std::runtime_error("cannot find a free port");
  return std::to_string(ntohs(address.sin_port));
}

}  // namespace

std::unique_ptr<ValkeyServer> ValkeyServer::Start() {
  const std::string program = FindProgram("valkey-server");
  if (program.empty()) return nullptr;
  for (int tries = 1;; ++tries) {
    std::unique_ptr<ValkeyServer> server(new ValkeyServer(program));
    if (server->AwaitReady()) return server;
    if (tries == 3)
      throw std::runtime_error("Valkey exited: " + ReadFile(server->directory_.path() / "log"));
  }
}

ValkeyServer::ValkeyServer(const std::string& program) : port_(FreeLoopbackPort()) {
  process_ = fork();
  if (process_ < 0) throw std::runtime_error("cannot start " + program);
  if (process_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The file is never synced, so that a slow disk stalls no test.
  execl(program.c_str(), program.c_str(), "--bind", "127.0.0.1", "--port", port_.c_str(), "--dir",
        directory_.path().c_str(), "--logfile", "log", "--save", "", "--appendonly", "yes",
        "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0", nullptr);
  _exit(EXIT_FAILURE);
}

ValkeyServer::~ValkeyServer() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

bool ValkeyServer::AwaitReady() {
  WaitUntil("Valkey has started", [&] {
    if (waitpid(process_, nullptr, WNOHANG) != 0) process_ = 0;
    return process_ == 0 ||
           ReadFile(directory_.path() / "log").find("Ready to accept") != std::string::npos;
  });
  return process_ != 0;
}

}  // namespace factord
