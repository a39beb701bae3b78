#ifndef FACTORD_ENGINE_CATALOG_ALIAS_PINS_H_
#define FACTORD_ENGINE_CATALOG_ALIAS_PINS_H_

#include <absl/functional/function_ref.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace factord::engine {

// The models that writes through aliases have gone to, while those writes are under way. Afterwards
// each model remembers its own.
//
// Thread-safe.
class AliasPins {
 public:
  // A model's name.
  using Pin = std::shared_ptr<const std::string>;

  // Returns the pin that another try of the request holds, or else a new one for what `choose`
  // says.
  Pin Take(const std::string& alias, const std::string& request_id,
           absl::FunctionRef<std::string()> choose);

 private:
  using Key = std::pair<std::string, std::string>;

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const std::string>> pins_;  // Guarded by mutex_.
  size_t sweep_at_ = 0;                                   // So many entries; guarded too.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_ALIAS_PINS_H_
