// Commands to Valkey, and its replies.

#ifndef FACTORD_KVSTORE_VALKEY_COMMAND_H_
#define FACTORD_KVSTORE_VALKEY_COMMAND_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct redisReply;

namespace factord::kvstore {

// A Lua script, which writes. Reads are plain commands, so they go on while Valkey refuses writes.
// Connections know a script by its address, so it must be a constant.
struct Script {
  std::string_view lua;
  const Script* prologue = nullptr;  // Runs first.
  bool grows = false;                // A full Valkey refuses it, and runs any other script.
};

struct Command {
  static Command Eval(const Script& script, std::vector<std::string> keys,
                      std::vector<std::string> arguments);

  // Returns the first of the command's keys, which all lie in one slot.
  const std::string& key() const { return words[1]; }

  std::vector<std::string> words;  // For a script, from the number of its keys on.
  const Script* script = nullptr;
};

// A view of a value that Valkey has sent. An accessor for another type returns an empty value.
class Reply {
 public:
  Reply() = default;
  explicit Reply(const redisReply* reply) : reply_(reply) {}

  bool is_error() const;
  std::string_view text() const;
  uint64_t number() const;  // An integer, or decimal text.
  size_t size() const;
  Reply operator[](size_t index) const;

 private:
  const redisReply* reply_ = nullptr;
};

// A whole reply, which owns its values.
class Answer : public Reply {
 public:
  Answer() = default;
  Answer(redisReply* reply, uint64_t server) : Reply(reply), owned_(reply), server_(server) {}

  // Returns the id of the server process that sent the reply.
  uint64_t server() const { return server_; }

 private:
  struct Free {
    void operator()(redisReply* reply) const;
  };

  std::unique_ptr<redisReply, Free> owned_;
  uint64_t server_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_COMMAND_H_
