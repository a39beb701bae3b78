#include "kvstore/table/slab.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace factord::kvstore {
namespace {

size_t ResidentBytesOfFirstChunk(Slab<int>& slab) {
  std::vector<unsigned char> pages(kMinChunkBytes / getpagesize());
  EXPECT_EQ(mincore(slab[0], kMinChunkBytes, pages.data()), 0);
  return std::ranges::count_if(pages, [](unsigned char page) { return page & 1; }) * getpagesize();
}

TEST(SlabTest, ASmallOneTakesOnlyTheMemoryThatItCountsAndKeepsItsItems) {
  constexpr size_t kStride = 67;
  Slab<int> slab(kStride);
  for (int i = 0; slab.bytes() < kMinChunkBytes; ++i) {
    std::fill_n(slab.Append(), kStride, i);
    if (i % 1000 != 0) continue;
    ASSERT_LT(ResidentBytesOfFirstChunk(slab), slab.bytes() + getpagesize()) << slab.bytes();
  }
  for (size_t i = 0; i < slab.size(); ++i) ASSERT_EQ(slab[i][kStride - 1], static_cast<int>(i));
}

}  // namespace
}  // namespace factord::kvstore
