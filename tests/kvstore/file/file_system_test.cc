#include "kvstore/file/file_system.h"

#include "kvstore/file/data_directory.h"
#include "kvstore/file/draft.h"
#include "tests/support/testing.h"

namespace factord::kvstore {
namespace {

using testing::ElementsAre;
using Mode = FileSystem::Mode;

TEST(FileSystemTest, SyncsReachTheKernel) {
  // These two cannot be synced, and only the kernel can know that.
  const auto device = Must(RealFileSystem().Open("/dev/null", Mode::kRead));
  EXPECT_THAT(device->Sync(), Fails(Code::kInternal, "cannot sync /dev/null"));
  EXPECT_THAT(RealFileSystem().SyncDirectory("/proc"), Fails(Code::kInternal, "cannot sync /proc"));
}

TEST(FileSystemTest, AFullDiskIsResourceExhausted) {
  const auto full = Must(RealFileSystem().Open("/dev/full", Mode::kCreate));
  EXPECT_THAT(full->Write(0, std::vector<std::string_view>{"x"}),
              Fails(Code::kResourceExhausted, "No space left"));
}

TEST(FileSystemTest, WritesMorePiecesThanOneSystemCallTakes) {
  const ScratchDirectory scratch;
  const auto file = Must(RealFileSystem().Open(scratch.path() / "f", Mode::kCreate));
  Must(file->Write(1, std::vector<std::string_view>(3000, "aa")));
  EXPECT_EQ(ReadFile(file->path()), '\0' + std::string(6000, 'a'));
}

TEST(DraftTest, OneThatIsNotPublishedLeavesNothing) {
  const ScratchDirectory scratch;
  Must(Draft::Create(RealFileSystem(), scratch.path()));
  Must(Must(Draft::Create(RealFileSystem(), scratch.path())).Publish(scratch.path() / "kept"));
  EXPECT_THAT(Must(RealFileSystem().List(scratch.path())), ElementsAre("kept"));
}

TEST(DataDirectoryTest, HasOneOwnerAndListsOnlyPublishedFiles) {
  FileSystem& files = RealFileSystem();
  const ScratchDirectory scratch;
  const Path root = scratch.path() / "new" / "data";
  Must(DataDirectory::Open(files, root));
  const Path saved = root / "checkpoints" / "m";
  Must(files.MakeDirectory(saved));
  for (const char* name : {"a-b.ckpt", "a.ckpt", ".draft-1", "notes.txt", "x"}) {
    WriteFile(saved / name, "");
  }
  const DataDirectory directory = Must(DataDirectory::Open(files, root));
  EXPECT_THAT(Must(directory.ListCheckpoints("m")), ElementsAre("a", "a-b"));
  EXPECT_FALSE(Must(files.Exists(saved / ".draft-1")));
  EXPECT_THAT(DataDirectory::Open(files, root).status(),
              Fails(Code::kFailedPrecondition, "another server"));
  EXPECT_THAT(directory.CheckpointPath("a", "../b").status(),
              Fails(Code::kInvalidArgument, "name is"));
}

}  // namespace
}  // namespace factord::kvstore
