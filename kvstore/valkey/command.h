// Commands to Valkey, and its replies.

#ifndef FACTORD_KVSTORE_VALKEY_COMMAND_H_
#define FACTORD_KVSTORE_VALKEY_COMMAND_H_

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;
struct redisReply;

namespace factord::kvstore {

inline constexpr size_t kValkeySlots = 16384;

// Returns the key's slot as the cluster specification defines it: a CRC-16 of the key, or of the
// part between braces.
uint16_t SlotOfKey(std::string_view key);

// A Lua script, which writes. Reads are plain commands, so they go on while Valkey refuses writes.
// Connections know a script by its address, so it must be a constant.
struct Script {
  std::string_view lua;
  const Script* prologue = nullptr;  // Runs first.
  bool grows = false;                // A full Valkey refuses it, and runs any other script.
};

// A command, whose words are kept as the protocol encodes them.
class Command {
 public:
  explicit Command(std::string_view verb) { Add(verb); }
  template <typename... Words>
  Command(std::string_view verb, std::string_view key, const Words&... words)
      : slot_(SlotOfKey(key)) {
    encoded_.reserve(kUsualBytes);
    Add(verb).Add(key);
    (Add(words), ...);
  }
  // The keys must all lie in one slot.
  Command(const Script& script, const std::vector<std::string>& keys,
          const std::vector<std::string>& arguments);

  // Adds a word, which may come in two pieces.
  Command& Add(std::string_view word, std::string_view rest = {});

  uint16_t slot() const { return slot_; }
  // With a script, the words begin at the number of its keys.
  const Script* script() const { return script_; }
  size_t words() const { return words_; }
  const std::string& encoded() const { return encoded_; }

 private:
  static constexpr size_t kUsualBytes = 128;

  const Script* script_ = nullptr;
  uint16_t slot_ = 0;
  size_t words_ = 0;
  std::string encoded_;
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

// The memory of the replies to one pipeline, which are many and small.
using ReplyMemory = std::pmr::monotonic_buffer_resource;

// A whole reply, which keeps its values alive.
class Answer : public Reply {
 public:
  Answer() = default;
  Answer(const redisReply* reply, std::shared_ptr<ReplyMemory> memory, uint64_t server)
      : Reply(reply), memory_(std::move(memory)), server_(server) {}

  // Returns the id of the server process that sent the reply.
  uint64_t server() const { return server_; }

 private:
  std::shared_ptr<ReplyMemory> memory_;
  uint64_t server_ = 0;
};

// Makes a reader build its replies in the ReplyMemory that is its `privdata`.
void BuildRepliesInMemory(redisReader& reader);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_COMMAND_H_
