#include "kvstore/valkey/command.h"

#include <hiredis/hiredis.h>

#include <charconv>
#include <iterator>

namespace factord::kvstore {

Command Command::Eval(const Script& script, std::vector<std::string> keys,
                      std::vector<std::string> arguments) {
  Command command{.script = &script};
  command.words.reserve(1 + keys.size() + arguments.size());
  command.words.push_back(std::to_string(keys.size()));
  std::ranges::move(keys, std::back_inserter(command.words));
  std::ranges::move(arguments, std::back_inserter(command.words));
  return command;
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

void Answer::Free::operator()(redisReply* reply) const { freeReplyObject(reply); }

}  // namespace factord::kvstore
