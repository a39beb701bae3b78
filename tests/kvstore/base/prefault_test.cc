#include "kvstore/base/prefault.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kvstore/table/slab.h"
#include "tests/support/skip.h"

namespace factord::kvstore {
namespace {

bool EndsResident(const Chunk& chunk) {
  unsigned char resident = 0;
  char* const last_page = static_cast<char*>(chunk.get()) + kMinChunkBytes - getpagesize();
  EXPECT_EQ(mincore(last_page, 1, &resident), 0);
  return (resident & 1) != 0;
}

TEST(PrefaultTest, AChunkGetsItsPagesAheadOnlyLateInALargeLoad) {
  if (madvise(nullptr, 0, MADV_POPULATE_WRITE) != 0) SKIP_OUTSIDE_CI("this needs Linux 5.14");
  Chunk early;
  Chunk late;
  {
    const Prefault prefault;
    early = AllocateChunk(kMinChunkBytes, /*first=*/false);
    for (size_t bytes = 0; bytes < 2 * Prefault::kLeastBytes; bytes += kMinChunkBytes) {
      late = AllocateChunk(kMinChunkBytes, /*first=*/false);
    }
    static_cast<char*>(late.get())[kMinChunkBytes / 2] = 7;
  }
  EXPECT_FALSE(EndsResident(early));
  EXPECT_TRUE(EndsResident(late));
  EXPECT_EQ(static_cast<char*>(late.get())[kMinChunkBytes / 2], 7);
  EXPECT_FALSE(EndsResident(AllocateChunk(kMinChunkBytes, /*first=*/false)));
}

}  // namespace
}  // namespace factord::kvstore
