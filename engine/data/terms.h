// The terms of an item's details: its tags, and the words of its title.

#ifndef FACTORD_ENGINE_DATA_TERMS_H_
#define FACTORD_ENGINE_DATA_TERMS_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kvstore/table/blob_table.h"

namespace factord::engine {

// A hash of a tag or a word. Tables of terms are keyed by it, so it must never change.
using Term = int64_t;

// Returns the distinct terms of an item's blob, sorted. ICU splits the title, in any script, and
// folds its case and its Unicode forms.
std::vector<Term> TermsOf(std::string_view blob);

struct TermsChange {
  kvstore::Id item;
  std::vector<Term> before;
  std::vector<Term> after;
};

// Returns the items whose terms these blobs change. A change of stock changes none.
std::vector<TermsChange> TermsChangesOf(const kvstore::BlobTable& before,
                                        std::span<const kvstore::Blob> blobs);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_TERMS_H_
