#include "kvstore/store/write_queue.h"

#include <absl/cleanup/cleanup.h>

#include <utility>

namespace factord::kvstore {

void WriteQueue::Pause() {
  std::promise<void> turn;
  const std::future<void> granted = turn.get_future();
  Enqueue(std::move(turn));
  granted.wait();
}

void WriteQueue::Resume() {
  runner_([self = shared_from_this()] { self->Drain(); });
}

bool WriteQueue::Enqueue(Entry entry) {
  {
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= kMaxWaiting && std::holds_alternative<Task>(entry)) return false;
    entries_.push_back(std::move(entry));
    if (std::exchange(busy_, true)) return true;
  }
  Resume();
  return true;
}

void WriteQueue::Drain() {
  while (true) {
    std::unique_lock lock(mutex_);
    if (entries_.empty()) {
      busy_ = false;
      return;
    }
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    lock.unlock();

    if (auto* turn = std::get_if<std::promise<void>>(&entry)) return turn->set_value();
    std::get<Task>(entry)();
  }
}

absl::Status WriteTurn::Yield(bool live, const std::function<absl::Status()>& work) {
  if (!live) return work();
  queue_.Resume();
  const absl::Cleanup take_back = [this] { queue_.Pause(); };
  return work();
}

}  // namespace factord::kvstore
