#include "kvstore/valkey/connection.h"

#include <absl/strings/ascii.h>
#include <hiredis/hiredis.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <fstream>

#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

timeval AsTimeval(std::chrono::milliseconds time) {
  return {time.count() / 1000, time.count() % 1000 * 1000};
}

}  // namespace

absl::Status StatusOfError(const std::string& address, std::string_view error) {
  const std::string_view kind = error.substr(0, error.find(' '));
  const std::string said =
      fmt::format("Valkey at {} says: {}", Printable(address), Printable(error));
  if (kind == "OOM")
    return Because(
        Refusal::kMemory,
        ResourceExhausted("{} Raise it, add servers, or delete checkpoints or models", said));
  if (kind == "NOAUTH") return FailedPrecondition("{} Give --store-password-file", said);
  if (kind == "WRONGPASS" || kind == "NOPERM" || kind == "WRONGTYPE" || kind == "ERR") {
    return FailedPrecondition("{}", said);
  }
  return Unavailable("{}", said);
}

void Connection::Close::operator()(redisContext* context) const { redisFree(context); }

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const ValkeyOptions& options) {
  const size_t colon = address.rfind(':');
  redisContext* const context =
      redisConnectWithTimeout(address.substr(0, colon).c_str(),
                              std::atoi(address.c_str() + colon + 1), AsTimeval(kTimeout / 2));
  if (context == nullptr) throw std::bad_alloc();
  std::unique_ptr<Connection> connection(new Connection(address, context));
  if (context->err != 0) return connection->Failure();
  RETURN_IF_ERROR(connection->Authenticate(options));
  RETURN_IF_ERROR(connection->Handshake());
  return connection;
}

absl::Status Connection::Authenticate(const ValkeyOptions& options) {
  if (options.password_file.empty()) return absl::OkStatus();
  std::string password;
  if (std::ifstream file(options.password_file); !std::getline(file, password)) {
    return FailedPrecondition("the password file {} is empty or cannot be read",
                              Quoted(options.password_file));
  }
  if (password.ends_with('\r')) password.pop_back();
  return Ask({{"AUTH", options.user.empty() ? "default" : options.user, password}}).status();
}

absl::Status Connection::Handshake() {
  ASSIGN_OR_RETURN(const Answer info, Ask({{"INFO"}}));
  server_ = ServerInfo::Parse(info.text());
  return server_.CheckUsable(address_);
}

absl::Status Connection::Failure() const {
  const bool late = context_->err == REDIS_ERR_IO && errno == EAGAIN;
  return Unavailable("Valkey at {} cannot be reached: {}", Printable(address_),
                     late ? "it did not answer in time" : context_->errstr);
}

std::string Connection::local_host() const {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  getsockname(context_->fd, address, &size);
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

bool Connection::IsOpen() const {
  pollfd readable{context_->fd, POLLIN, 0};
  return poll(&readable, 1, 0) == 0;
}

void Connection::Queue(const Command& command) {
  std::string bytes = fmt::format("*{}\r\n", command.words.size());
  for (const std::string& word : command.words) {
    bytes.append("$")
        .append(std::to_string(word.size()))
        .append("\r\n")
        .append(word)
        .append("\r\n");
  }
  queued_bytes_ += bytes.size();
  redisAppendFormattedCommand(context_.get(), bytes.data(), bytes.size());
}

absl::Status Connection::Send() {
  const auto timeout = kTimeout + TimeFor(std::exchange(queued_bytes_, 0));
  if (std::exchange(timeout_, timeout) != timeout) {
    redisSetTimeout(context_.get(), AsTimeval(timeout));
  }
  for (int done = 0; done == 0;) {
    if (redisBufferWrite(context_.get(), &done) != REDIS_OK) return Failure();
  }
  return absl::OkStatus();
}

absl::StatusOr<Answer> Connection::Receive() {
  void* reply = nullptr;
  if (redisGetReply(context_.get(), &reply) != REDIS_OK) return Failure();
  return Answer(static_cast<redisReply*>(reply), server_.id);
}

absl::StatusOr<Answer> Connection::Ask(const Command& command) {
  Queue(command);
  RETURN_IF_ERROR(Send());
  ASSIGN_OR_RETURN(Answer answer, Receive());
  if (answer.is_error()) return StatusOfError(address_, answer.text());
  return answer;
}

}  // namespace factord::kvstore
