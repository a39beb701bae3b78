#include "kvstore/cluster/link_cells.h"

#include <random>

#include "kvstore/base/packing.h"
#include "tests/support/testing.h"

namespace factord::kvstore::cluster {
namespace {

// One source's cells, as Valkey has them.
class LinkCellsTest : public testing::Test {
 protected:
  // Reads the root, and then the pages that it names.
  LinkCells Fetch() const {
    const auto cell = [&](const std::string& id) {
      return stored.contains(id) ? stored.at(id) : std::string();
    };
    LinkCells cells = {{"user", cell("user")}};
    for (const std::string& id : LinkPagesOf(source, cell("user"))) cells[id] = cell(id);
    return cells;
  }

  // Returns the bytes that were written.
  size_t Save() {
    size_t bytes = 0;
    for (const auto& [id, cell] : ChangeLinkCells(source, edges, Fetch())) {
      cell.empty() ? void(stored.erase(id)) : void(stored[id] = cell);
      bytes += id.size() + cell.size();
    }
    return bytes;
  }

  void ExpectEdgesIn(const LinkCells& cells) const {
    size_t count = 0;
    for (const auto& [id, cell] : cells) {
      std::vector<Link> links;
      DecodeLinkCell(Id(id), cell, links);
      count += links.size();
      for (const Link& link : links) {
        ASSERT_TRUE(link.source == source && edges.contains(link.target) &&
                    edges.at(link.target) == link.value && LinkCellCovers(Id(id), link.target));
      }
    }
    EXPECT_EQ(count, edges.size());
  }

  void GrowTo(int64_t links) {
    for (int64_t n = std::ssize(edges); n < links; ++n) edges[Id(n)] = static_cast<float>(n);
  }

  const Id source{"user"};
  Edges edges;
  LinkCells stored;
};

TEST_F(LinkCellsTest, AFetchAndAScanFindEachLinkOnceAsASourceGrowsAndShrinks) {
  std::mt19937_64 random(1);
  for (const size_t goal : {1, 100, 129, 300, 3000, 2000, 400, 100, 20, 700, 3, 0}) {
    for (int step = 3; step >= 0; --step) {
      const size_t size = (step * edges.size() + goal) / (step + 1);
      while (edges.size() < size) edges[Id(static_cast<int64_t>(random()))] = 1;
      while (edges.size() > size) edges.erase(edges.begin());
      if (!edges.empty()) ++edges.rbegin()->second;
      Save();
      ExpectEdgesIn(Fetch());
      ExpectEdgesIn(stored);
    }
  }
  EXPECT_THAT(stored, testing::IsEmpty());
}

TEST_F(LinkCellsTest, OneMoreLinkWritesAboutAsMuchHoweverManyThereAre) {
  const auto bytes_at = [&](int64_t links) {
    GrowTo(links);
    Save();
    EXPECT_EQ(Save(), 0);
    GrowTo(links + 1);
    return Save();
  };
  const size_t few = bytes_at(300);
  EXPECT_LT(bytes_at(5000), 3 * few);
}

TEST_F(LinkCellsTest, ExactlyOnePageCoversATargetAndTheRootCoversAll) {
  GrowTo(1000);
  Save();
  const std::vector<std::string> pages = LinkPagesOf(source, stored.at("user"));
  ASSERT_GT(pages.size(), 1);
  for (const Id target : {Id(5), Id(-1), Id("absent")}) {
    EXPECT_TRUE(LinkCellCovers(Id("user"), target));
    EXPECT_EQ(
        std::ranges::count_if(pages, [&](auto& id) { return LinkCellCovers(Id(id), target); }), 1);
  }
}

// Format 1 has all of a source's links in its root: a value, the length of a text, and that text or
// else an int64.
TEST_F(LinkCellsTest, ARootOfManyLinksIsReadWholeAndItsNextChangePagesIt) {
  GrowTo(1000);
  edges[Id("text")] = 0.5;
  for (const auto& [target, value] : edges) {
    AppendNumber(value, stored["user"]);
    AppendNumber<uint16_t>(target.is_text() ? 4 : 0, stored["user"]);
    target.is_text() ? void(stored["user"] += "text")
                     : AppendNumber(target.value(), stored["user"]);
  }
  ExpectEdgesIn(Fetch());

  edges.erase(Id(7));
  Save();
  EXPECT_GT(stored.size(), 2);
  ExpectEdgesIn(Fetch());
  ExpectEdgesIn(stored);
}

}  // namespace
}  // namespace factord::kvstore::cluster
