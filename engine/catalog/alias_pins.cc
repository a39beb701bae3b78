#include "engine/catalog/alias_pins.h"

namespace factord::engine {

AliasPins::Pin AliasPins::Take(const std::string& alias, const std::string& request_id,
                               absl::FunctionRef<std::string()> choose) {
  const std::lock_guard lock(mutex_);
  if (pins_.size() >= sweep_at_) {
    std::erase_if(pins_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * pins_.size() + 64;
  }
  std::weak_ptr<const std::string>& entry = pins_[{alias, request_id}];
  Pin pin = entry.lock();
  if (pin == nullptr) entry = pin = std::make_shared<const std::string>(choose());
  return pin;
}

}  // namespace factord::engine
