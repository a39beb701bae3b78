// Events with their times and types, which the history keeps beside its pairs.

#ifndef FACTORD_ENGINE_DATA_EVENTS_H_
#define FACTORD_ENGINE_DATA_EVENTS_H_

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/inputs.h"
#include "kvstore/base/id_map.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

inline constexpr size_t kMaxEventTypeBytes = 64;

// One thing that a user did. It borrows its texts.
struct Event {
  double time = kUndated;  // In Unix seconds.
  kvstore::Id item;
  std::string_view type;  // Empty if it has none.

  // An event with neither a time nor a type tells no more than its pair.
  bool is_worth_keeping() const { return time != kUndated || !type.empty(); }

  // Says whether it makes its item seen, in a model that has this goal or none.
  bool Reaches(std::string_view goal) const { return goal.empty() || type.empty() || type == goal; }
};

struct UserEvent {
  kvstore::Id user;
  Event event;
};

// Returns the server's clock, in Unix seconds.
double UnixNow();

// Returns the time of an event that is learned live. One that has none, or is ahead, happens `now`.
inline double LiveTime(double time, double now) {
  return time == kUndated || time > now ? now : time;
}

// Returns the examples of positive strength. The inputs must have a label for each user and item.
std::vector<UserEvent> UserEventsOf(const Inputs& inputs);

// One user's latest events, in order of time and then of arrival.
//
// They are stored in pages, so that a new event rewrites only the last. That page has the user's
// own id, and the earlier ones take turns in a ring.
class EventList {
 public:
  static constexpr size_t kPageEvents = 32;
  static constexpr size_t kMaxEvents = 1024;  // One more drops the oldest page.

  // Reads each user's list. The events borrow from the view.
  static absl::StatusOr<kvstore::IdMap<EventList>> Read(const kvstore::ReadView& view,
                                                        std::span<const kvstore::Id> users);

  std::span<const Event> events() const { return events_; }

  // Returns the events that an event of that time would follow.
  std::span<const Event> UpTo(double time) const;

  void Add(const Event& event);
  void EraseIf(absl::FunctionRef<bool(const Event&)> is_erased);

  // Adds the pages that have changed to `batch`, which keeps their ids.
  void Write(kvstore::Id user, kvstore::WriteBatch& batch) const;

 private:
  std::string Pack(size_t page) const;
  void Unpack(std::string_view page);

  std::vector<Event> events_;
  size_t first_page_ = 0;                     // The number of the page that has events_[0].
  size_t first_stored_ = 0;                   // The ring holds these pages,
  size_t end_stored_ = 0;                     // up to this one.
  size_t first_changed_ = std::string::npos;  // A page's number.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_EVENTS_H_
