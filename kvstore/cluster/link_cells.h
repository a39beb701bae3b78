// The cells that hold a source's links. Its root, under its own id, holds them while they are few.
// Beyond that they are spread over pages by their targets' hashes, and the root only counts those.
// So a change of one link rewrites about a kilobyte, however many the source has.

#ifndef FACTORD_KVSTORE_CLUSTER_LINK_CELLS_H_
#define FACTORD_KVSTORE_CLUSTER_LINK_CELLS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kvstore/table/pair_table.h"

namespace factord::kvstore::cluster {

// The cells of one source, by id.
using LinkCells = std::map<std::string, std::string>;

// The links of one source, by target. It borrows the text of its ids.
using Edges = std::map<Id, float>;

// Returns the ids of a source's pages, given its root. There are none if that has the links.
std::vector<std::string> LinkPagesOf(Id source, std::string_view root);

// Returns the source whose root or page has this id.
Id SourceOfLinkCell(Id id);

// Adds the links in a root or a page to `links`. They borrow from both arguments.
void DecodeLinkCell(Id id, std::string_view cell, std::vector<Link>& links);

// Returns the cells that differ from `old` once the source has these links. Some may be empty.
LinkCells ChangeLinkCells(Id source, const Edges& edges, const LinkCells& old);

// Says whether a cell stands for the link from its source to `target`. A root stands for all.
bool LinkCellCovers(Id id, Id target);

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_LINK_CELLS_H_
