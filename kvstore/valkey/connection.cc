#include "kvstore/valkey/connection.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <hiredis/hiredis.h>
#include <netdb.h>
#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

timeval AsTimeval(std::chrono::milliseconds time) {
  return {time.count() / 1000, time.count() % 1000 * 1000};
}

std::string SourceOf(const Script& script) {
  std::string source;
  for (const Script* part = &script; part != nullptr; part = part->prologue)
    source.insert(0, fmt::format("\n{}", part->lua));
  return (script.grows ? "#!lua" : "#!lua flags=allow-oom") + source;
}

std::string Sha1Of(const std::string& source) {
  std::string hash(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(source.data()), source.size(),
       reinterpret_cast<unsigned char*>(hash.data()));
  return absl::BytesToHexString(hash);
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
  if (kind == "NOPERM")
    return FailedPrecondition("{}; docs/cluster.md has the ACL that a node needs", said);
  if (kind == "WRONGPASS" || kind == "WRONGTYPE" || kind == "ERR") {
    return FailedPrecondition("{}", said);
  }
  return Unavailable("{}", said);
}

void Connection::Close::operator()(redisContext* context) const { redisFree(context); }

void Connection::Close::operator()(BIO* stream) const { BIO_free_all(stream); }

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const ValkeyOptions& options,
                                                             TlsClient& tls) {
  const std::string host = HostOf(address);
  redisContext* const context = redisConnectWithTimeout(
      host.c_str(), std::atoi(address.c_str() + host.size() + 1), AsTimeval(kTimeout / 2));
  if (context == nullptr) throw std::bad_alloc();
  std::unique_ptr<Connection> connection(new Connection(address, context));
  if (context->err != 0) return connection->Failure(context->errstr);
  BuildRepliesInMemory(*context->reader);
  RETURN_IF_ERROR(connection->OpenStream(options, tls));
  RETURN_IF_ERROR(connection->Authenticate(options));
  RETURN_IF_ERROR(connection->Handshake());
  return connection;
}

absl::Status Connection::OpenStream(const ValkeyOptions& options, TlsClient& tls) {
  stream_.reset(BIO_new_socket(context_->fd, BIO_NOCLOSE));
  if (stream_ == nullptr) throw std::bad_alloc();
  if (!options.tls) return absl::OkStatus();
  ASSIGN_OR_RETURN(BIO* const filter, tls.NewFilter(address_));
  stream_.reset(BIO_push(filter, stream_.release()));
  SetTimeout(kTimeout);
  const auto shake_hands = [filter] { return static_cast<int>(BIO_do_handshake(filter)); };
  RETURN_IF_ERROR(Within("the TLS handshake failed", Transfer(shake_hands).status()));
  return tls.CheckServer(filter, address_);
}

absl::Status Connection::Authenticate(const ValkeyOptions& options) {
  if (options.password_file.empty()) return absl::OkStatus();
  std::string password;
  if (std::ifstream file(options.password_file); !std::getline(file, password)) {
    return FailedPrecondition("the password file {} is empty or cannot be read",
                              Quoted(options.password_file));
  }
  if (password.ends_with('\r')) password.pop_back();
  return Ask({"AUTH", options.user.empty() ? "default" : options.user, password}).status();
}

absl::Status Connection::Handshake() {
  ASSIGN_OR_RETURN(const Answer info, Ask(Command("INFO")));
  server_ = ServerInfo::Parse(info.text());
  return server_.CheckUsable(address_);
}

absl::Status Connection::Failure(std::string_view cause) const {
  return Unavailable("Valkey at {} cannot be reached: {}", Printable(address_), cause);
}

absl::StatusOr<size_t> Connection::Transfer(absl::FunctionRef<int()> operation) const {
  int error = EINTR;
  while (error == EINTR) {
    ERR_clear_error();
    errno = 0;
    if (const int result = operation(); result > 0) return result;
    error = errno;
  }
  if (error == EAGAIN) return Failure("it did not answer in time");
  // Newer versions of OpenSSL queue errno as an error of their own.
  if (ERR_SYSTEM_ERROR(ERR_peek_error())) ERR_clear_error();
  if (const std::string cause = TakeTlsError(); !cause.empty()) return Failure(cause);
  // A server that refuses this node may reset the connection before its alert has been read.
  const char* const advice =
      BIO_next(stream_.get()) == nullptr
          ? "; if it uses TLS, begin the URL with valkeys://"
          : "; if it asks for a certificate, give --store-cert and --store-key";
  return Failure(fmt::format(
      "{}{}", error == 0 ? "it closed the connection" : std::generic_category().message(error),
      server_.id == 0 ? advice : ""));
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

void Connection::SetTimeout(std::chrono::milliseconds timeout) {
  if (std::exchange(timeout_, timeout) != timeout)
    redisSetTimeout(context_.get(), AsTimeval(timeout));
}

void Connection::Queue(const Command& command) {
  const fmt::format_int count(command.words() + (command.script() == nullptr ? 0 : 2));
  queued_.append(1, '*').append(count.data(), count.size()).append("\r\n");
  if (const Script* const script = command.script()) {
    std::string& hash = script_hashes_[script];
    queued_ +=
        (hash.empty() ? Command("EVAL").Add(SourceOf(*script)) : Command("EVALSHA").Add(hash))
            .encoded();
    if (hash.empty()) hash = Sha1Of(SourceOf(*script));
  }
  queued_ += command.encoded();
  ++unanswered_;
}

absl::Status Connection::Send() {
  constexpr size_t kMaxKeptBytes = 4 << 20;
  SetTimeout(kTimeout + TimeFor(queued_.size()));
  for (std::string_view rest = queued_; !rest.empty();) {
    const int size = static_cast<int>(std::min(rest.size(), kMaxKeptBytes));
    ASSIGN_OR_RETURN(const size_t sent,
                     Transfer([&] { return BIO_write(stream_.get(), rest.data(), size); }));
    rest.remove_prefix(sent);
  }
  queued_.clear();
  if (queued_.capacity() > kMaxKeptBytes) queued_.shrink_to_fit();
  return absl::OkStatus();
}

absl::StatusOr<Answer> Connection::Receive() {
  constexpr size_t kUsualReplyBytes = 512;
  if (reply_memory_ == nullptr)
    reply_memory_ = std::make_shared<ReplyMemory>(unanswered_ * kUsualReplyBytes);
  context_->reader->privdata = reply_memory_.get();
  void* reply = nullptr;
  while (redisReaderGetReply(context_->reader, &reply) == REDIS_OK && reply == nullptr) {
    std::array<char, 64 << 10> bytes;
    ASSIGN_OR_RETURN(const size_t size,
                     Transfer([&] { return BIO_read(stream_.get(), bytes.data(), bytes.size()); }));
    redisReaderFeed(context_->reader, bytes.data(), size);
  }
  if (reply == nullptr) return Failure(context_->reader->errstr);
  Answer answer(static_cast<redisReply*>(reply), reply_memory_, server_.id);
  if (--unanswered_ == 0) reply_memory_.reset();
  if (answer.is_error() && answer.text().starts_with("NOSCRIPT")) script_hashes_.clear();
  return answer;
}

absl::StatusOr<Answer> Connection::Ask(const Command& command) {
  Queue(command);
  RETURN_IF_ERROR(Send());
  ASSIGN_OR_RETURN(Answer answer, Receive());
  if (answer.is_error()) return StatusOfError(address_, answer.text());
  return answer;
}

}  // namespace factord::kvstore
