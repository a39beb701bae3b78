#include "engine/data/events.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "engine/graph/graph.h"
#include "kvstore/base/distinct_ids.h"
#include "kvstore/base/packing.h"
#include "kvstore/base/page_id.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

constexpr size_t kRingPages = EventList::kMaxEvents / EventList::kPageEvents - 1;

kvstore::Id RingPageId(kvstore::Id user, size_t page, kvstore::IdKeeper& keeper) {
  const std::string text = kvstore::PageId(user, std::to_string(page % kRingPages));
  kvstore::Id id(text);
  keeper.Keep(id);
  return id;
}

}  // namespace

double UnixNow() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::vector<UserEvent> UserEventsOf(const Inputs& inputs) {
  const auto users = inputs.ids(kUsers);
  const auto items = inputs.ids(kItems);
  const auto strengths = inputs.values(kLabels);
  std::vector<UserEvent> events;
  for (size_t i = 0; i < users.size(); ++i) {
    if (strengths[i] > 0)
      events.push_back({users[i], {inputs.TimeOf(i), items[i], inputs.TypeOf(i)}});
  }
  return events;
}

absl::StatusOr<kvstore::IdMap<EventList>> EventList::Read(const kvstore::ReadView& view,
                                                          std::span<const kvstore::Id> users) {
  const std::vector<kvstore::Id> distinct = kvstore::Distinct(users).ids;
  ASSIGN_OR_RETURN(std::vector<std::string_view> last_pages, view.ReadEventPages(distinct));
  kvstore::IdMap<EventList> lists;
  kvstore::IdKeeper keeper;
  std::vector<kvstore::Id> ring;
  for (size_t i = 0; i < distinct.size(); ++i) {
    EventList& list = lists[distinct[i]];
    list.first_page_ = list.first_stored_ = kvstore::TakeNumber<uint8_t>(last_pages[i]);
    list.end_stored_ = list.first_page_ + kvstore::TakeNumber<uint8_t>(last_pages[i]);
    for (size_t page = list.first_page_; page < list.end_stored_; ++page)
      ring.push_back(RingPageId(distinct[i], page, keeper));
  }
  ASSIGN_OR_RETURN(const std::vector<std::string_view> pages, view.ReadEventPages(ring));
  auto page = pages.begin();
  for (size_t i = 0; i < distinct.size(); ++i) {
    EventList& list = lists[distinct[i]];
    list.events_.reserve((list.end_stored_ - list.first_page_ + 1) * kPageEvents);
    for (size_t n = list.first_page_; n < list.end_stored_; ++n) list.Unpack(*page++);
    list.Unpack(last_pages[i]);
  }
  return lists;
}

std::span<const Event> EventList::UpTo(double time) const {
  return {events_.begin(), std::ranges::upper_bound(events_, time, {}, &Event::time)};
}

void EventList::Add(const Event& event) {
  if (!event.is_worth_keeping()) return;
  const size_t place = UpTo(event.time).size();
  if (place == 0 && events_.size() == kMaxEvents) return;
  events_.insert(events_.begin() + static_cast<ptrdiff_t>(place), event);
  first_changed_ = std::min(first_changed_, first_page_ + place / kPageEvents);
  if (events_.size() <= kMaxEvents) return;
  events_.erase(events_.begin(), events_.begin() + kPageEvents);
  ++first_page_;
}

void EventList::EraseIf(absl::FunctionRef<bool(const Event&)> is_erased) {
  if (std::erase_if(events_, is_erased) > 0) first_changed_ = first_page_;
}

void EventList::Write(kvstore::Id user, kvstore::WriteBatch& batch) const {
  if (first_changed_ == std::string::npos) return;
  if (batch.kept_ids == nullptr) batch.kept_ids = std::make_shared<kvstore::IdKeeper>();
  kvstore::IdKeeper& keeper = *batch.kept_ids;
  const size_t last = first_page_ + (std::max<size_t>(events_.size(), 1) - 1) / kPageEvents;
  for (size_t page = first_stored_; page < end_stored_; ++page) {
    if (page < first_page_ || page >= last)
      batch.event_pages.push_back({RingPageId(user, page, keeper)});
  }
  for (size_t page = std::max(first_page_, std::min(first_changed_, end_stored_)); page < last;
       ++page)
    batch.event_pages.push_back({RingPageId(user, page, keeper), Pack(page)});

  keeper.Keep(user);
  std::string& bytes = batch.event_pages.emplace_back(kvstore::Blob{user}).value;
  if (events_.empty()) return;
  kvstore::AppendNumber<uint8_t>(first_page_ % kRingPages, bytes);
  kvstore::AppendNumber<uint8_t>(last - first_page_, bytes);
  bytes += Pack(last);
}

std::string EventList::Pack(size_t page) const {
  const auto rest = events().subspan((page - first_page_) * kPageEvents);
  std::string bytes;
  for (const Event& event : rest.first(std::min(rest.size(), kPageEvents))) {
    kvstore::AppendNumber(event.time, bytes);
    kvstore::AppendId(event.item, bytes);
    kvstore::AppendText(event.type, bytes);
  }
  return bytes;
}

void EventList::Unpack(std::string_view page) {
  while (!page.empty()) {
    const Event event{kvstore::TakeNumber<double>(page), kvstore::TakeId(page),
                      kvstore::TakeText(page)};
    // An imported page may hold anything, and its ids and types reach the log.
    if (std::isnan(event.time) || !IsUtf8(event.type) ||
        (event.item.is_text() && !kvstore::CheckIdText(event.item.text()).ok()))
      return;
    events_.push_back(event);
  }
}

}  // namespace factord::engine
