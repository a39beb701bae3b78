#include "engine/data/events.h"

#include <random>
#include <tuple>

#include "tests/support/contents.h"

namespace factord::engine {
namespace {

// One user's list in a model's contents.
class EventListTest : public testing::Test {
 protected:
  using Plain = std::vector<std::tuple<double, kvstore::Id, std::string_view>>;

  // Reads the list, changes it and writes it back. Returns the bytes that were written.
  size_t Change(const std::function<void(EventList&)>& change) {
    kvstore::IdMap<EventList> lists =
        Must(EventList::Read(kvstore::ReadView(contents), {&user, 1}));
    change(lists.at(user));
    kvstore::WriteBatch batch;
    lists.at(user).Write(user, batch);
    Must(contents.Apply(batch));
    size_t bytes = 0;
    for (const kvstore::Blob& page : batch.event_pages) bytes += page.value.size();
    return bytes;
  }

  Plain Stored() {
    const kvstore::IdMap<EventList> lists =
        Must(EventList::Read(kvstore::ReadView(contents), {&user, 1}));
    Plain stored;
    for (const auto& [time, item, type] : lists.at(user).events())
      stored.emplace_back(time, item, type);
    return stored;
  }

  size_t Pages() const { return contents.blobs(kvstore::BlobSet::kEventPages).size(); }

  const std::string longest_id = std::string(kvstore::kMaxIdBytes, 'u');
  const kvstore::Id user{longest_id};
  kvstore::Contents contents;
};

TEST_F(EventListTest, ItEqualsAPlainVectorUnderRandomChanges) {
  const std::vector<kvstore::Id> items = {kvstore::Id(0), kvstore::Id(-7), kvstore::Id("007"),
                                          user};
  std::mt19937_64 random(1);
  Plain plain;
  double now = 0;
  const auto add = [&](EventList& list) {
    now += static_cast<double>(random() % 2);  // Half of the times are ties.
    double time = random() % 20 == 0 ? now - static_cast<double>(random() % 700) : now;
    if (random() % 100 == 0) time = kUndated;
    const kvstore::Id item = items[random() % items.size()];
    const std::string_view type = random() % 2 == 0 ? "" : "view";
    list.Add({time, item, type});

    if (time == kUndated && type.empty()) return;
    auto place = plain.end();
    while (place != plain.begin() && std::get<double>(place[-1]) > time) --place;
    if (place == plain.begin() && plain.size() == EventList::kMaxEvents) return;
    plain.emplace(place, time, item, type);
    if (plain.size() > EventList::kMaxEvents)
      plain.erase(plain.begin(), plain.begin() + EventList::kPageEvents);
  };
  const auto erase = [&](EventList& list) {
    const kvstore::Id item = items[random() % items.size()];
    const double before = random() % 4 == 0 ? now - static_cast<double>(random() % 40) : kUndated;
    list.EraseIf([&](const auto& event) { return event.item == item || event.time < before; });
    std::erase_if(plain, [&](const auto& event) {
      return std::get<kvstore::Id>(event) == item || std::get<double>(event) < before;
    });
  };

  for (int round = 0; round < 300; ++round) {
    Change([&](EventList& list) {
      // Now and then one write goes round the whole ring.
      const size_t most = random() % 25 == 0 ? 2 * EventList::kMaxEvents : 1 + random() % 70;
      if (random() % 25 == 0) erase(list);
      for (size_t n = random() % most + 1; n > 0; --n) add(list);
      if (random() % 25 == 0) erase(list);
    });
    ASSERT_TRUE(Stored() == plain) << "round " << round;
    ASSERT_EQ(Pages(), (plain.size() + EventList::kPageEvents - 1) / EventList::kPageEvents);
  }
  Change([](EventList& list) { list.EraseIf([](const auto& /*event*/) { return true; }); });
  EXPECT_EQ(Pages(), 0);
}

TEST_F(EventListTest, ANewEventWritesNoMoreToALongListThanToAShortOne) {
  double time = 0;
  const auto most_bytes = [&](size_t events) {
    size_t most = 0;
    for (; events > 0; --events)
      most = std::max(most, Change([&](EventList& list) { list.Add({++time, kvstore::Id(1)}); }));
    return most;
  };
  const size_t short_list = most_bytes(2 * EventList::kPageEvents);
  EXPECT_LE(most_bytes(EventList::kMaxEvents + EventList::kPageEvents), short_list);
  EXPECT_EQ(Change([](EventList& list) { list.Add({kUndated, kvstore::Id(1)}); }), 0);
}

}  // namespace
}  // namespace factord::engine
