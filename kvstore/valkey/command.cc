#include "kvstore/valkey/command.h"

#include <hiredis/hiredis.h>
#include <boost/crc.hpp>

#include <array>
#include <charconv>

namespace factord::kvstore {

namespace {

template <typename T>
T* Allocate(const redisReadTask& task, size_t count) {
  return std::pmr::polymorphic_allocator<T>(static_cast<ReplyMemory*>(task.privdata))
      .allocate(count);
}

redisReply* NewReply(const redisReadTask& task, int type) {
  auto* const reply = new (Allocate<redisReply>(task, 1)) redisReply{.type = type};
  if (task.parent != nullptr) static_cast<redisReply*>(task.parent->obj)->element[task.idx] = reply;
  return reply;
}

}  // namespace

void BuildRepliesInMemory(redisReader& reader) {
  static redisReplyObjectFunctions functions = {
      .createString = [](const redisReadTask* task, char* text, size_t size) -> void* {
        redisReply* const reply = NewReply(*task, task->type);
        reply->len = size;
        reply->str = Allocate<char>(*task, size);
        std::copy_n(text, size, reply->str);
        return reply;
      },
      .createArray = [](const redisReadTask* task, auto size) -> void* {
        redisReply* const reply = NewReply(*task, REDIS_REPLY_ARRAY);
        reply->elements = size;
        reply->element = Allocate<redisReply*>(*task, size);
        return reply;
      },
      .createInteger = [](const redisReadTask* task, auto value) -> void* {
        redisReply* const reply = NewReply(*task, REDIS_REPLY_INTEGER);
        reply->integer = value;
        return reply;
      },
      .createNil = [](const redisReadTask* task) -> void* {
        return NewReply(*task, REDIS_REPLY_NIL);
      },
      .freeObject = [](void* /*reply*/) {}};
  reader.fn = &functions;
}

uint16_t SlotOfKey(std::string_view key) {
  const size_t open = key.find('{');
  const size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1)
    key = key.substr(open + 1, close - open - 1);
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % kValkeySlots;
}

Command::Command(const Script& script, const std::vector<std::string>& keys,
                 const std::vector<std::string>& arguments)
    : script_(&script), slot_(SlotOfKey(keys.front())) {
  size_t bytes = kUsualBytes;
  for (const std::string& argument : arguments) bytes += argument.size() + kUsualBytes;
  encoded_.reserve(bytes);
  Add(std::to_string(keys.size()));
  for (const std::string& key : keys) Add(key);
  for (const std::string& argument : arguments) Add(argument);
}

Command& Command::Add(std::string_view word, std::string_view rest) {
  std::array<char, 24> head{'$'};
  char* end = std::to_chars(&head[1], &head.back() - 1, word.size() + rest.size()).ptr;
  end = std::copy_n("\r\n", 2, end);
  encoded_.append(head.data(), end - head.data()).append(word).append(rest).append("\r\n");
  ++words_;
  return *this;
}

bool Reply::is_error() const { return reply_ != nullptr && reply_->type == REDIS_REPLY_ERROR; }

std::string_view Reply::text() const {
  if (reply_ == nullptr || reply_->str == nullptr) return {};
  return {reply_->str, reply_->len};
}

uint64_t Reply::number() const {
  if (reply_ != nullptr && reply_->type == REDIS_REPLY_INTEGER) return reply_->integer;
  uint64_t value = 0;
  std::from_chars(text().data(), text().data() + text().size(), value);
  return value;
}

size_t Reply::size() const { return reply_ == nullptr ? 0 : reply_->elements; }

Reply Reply::operator[](size_t index) const {
  return index < size() ? Reply(reply_->element[index]) : Reply();
}

}  // namespace factord::kvstore
