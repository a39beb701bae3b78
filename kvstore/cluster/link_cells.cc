#include "kvstore/cluster/link_cells.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <bit>

#include "kvstore/base/packing.h"
#include "kvstore/base/page_id.h"

namespace factord::kvstore::cluster {
namespace {

// The bounds on the mean number of links in a page. A source gets other pages only beyond them.
constexpr size_t kMinLinksInPage = 16;
constexpr size_t kMaxLinksInPage = 128;

// Returns the number of pages that a root counts. One that holds links is too long to count any.
uint32_t PageCountIn(std::string_view root) {
  return root.size() == sizeof(uint32_t) ? TakeNumber<uint32_t>(root) : 0;
}

// Stored data depends on this, so it must never change.
uint32_t PageOfTarget(Id target, uint32_t pages) { return target.Hash(0x9a6e5) % pages; }

std::string NameOfPage(uint32_t page, uint32_t pages) { return fmt::format("{}/{}", page, pages); }

uint32_t PageCountFor(size_t links, uint32_t present) {
  if (links >= present * kMinLinksInPage && links <= present * kMaxLinksInPage) return present;
  return links <= kMaxLinksInPage ? 0 : std::bit_floor(2 * links / kMaxLinksInPage);
}

}  // namespace

std::vector<std::string> LinkPagesOf(Id source, std::string_view root) {
  std::vector<std::string> ids(PageCountIn(root));
  for (uint32_t page = 0; page < ids.size(); ++page)
    ids[page] = PageId(source, NameOfPage(page, ids.size()));
  return ids;
}

Id SourceOfLinkCell(Id id) { return id.is_text() ? Id(OwnerIn(id.text())) : id; }

void DecodeLinkCell(Id id, std::string_view cell, std::vector<Link>& links) {
  if (PageCountIn(cell) > 0) return;
  const Id source = SourceOfLinkCell(id);
  while (!cell.empty()) {
    const auto value = TakeNumber<float>(cell);
    links.push_back({source, TakeId(cell), value});
  }
}

LinkCells ChangeLinkCells(Id source, const Edges& edges, const LinkCells& old) {
  const std::string root = source.ToString();
  const uint32_t pages = PageCountFor(edges.size(), PageCountIn(old.at(root)));
  std::vector<std::string> packed(std::max(pages, 1U));
  for (const auto& [target, value] : edges) {
    std::string& cell = packed[PageOfTarget(target, packed.size())];
    AppendNumber(value, cell);
    AppendId(target, cell);
  }

  LinkCells cells;
  for (const auto& [id, cell] : old) cells[id];
  pages == 0 ? cells[root].swap(packed[0]) : AppendNumber(pages, cells[root]);
  for (uint32_t page = 0; page < pages; ++page)
    cells[PageId(source, NameOfPage(page, pages))] = std::move(packed[page]);
  std::erase_if(cells, [&](const auto& cell) {
    const auto before = old.find(cell.first);
    return before == old.end() ? cell.second.empty() : before->second == cell.second;
  });
  return cells;
}

bool LinkCellCovers(Id id, Id target) {
  const std::string_view page = id.is_text() ? PageIn(id.text()) : "";
  uint32_t pages = 0;
  if (!absl::SimpleAtoi(std::string(page.substr(page.find('/') + 1)), &pages) || pages == 0)
    return true;
  return page == NameOfPage(PageOfTarget(target, pages), pages);
}

}  // namespace factord::kvstore::cluster
