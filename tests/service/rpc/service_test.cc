#include "inference/inference.pb.h"
#include "service/base/address.h"
#include "service/base/resources.h"
#include "service/handlers/methods.h"
#include "tests/support/testing.h"

namespace factord::service {
namespace {

TEST(MethodsTest, EveryRpcOfTheApiIsInTheTableOnceWithAHandlerOfItsKind) {
  std::vector<const proto::Rpc*> served;
  for (const Method& method : Methods()) {
    served.push_back(method.rpc);
    EXPECT_EQ(method.open_upload != nullptr, method.rpc->client_streaming()) << method.path;
    EXPECT_EQ(method.open_download != nullptr, method.rpc->server_streaming()) << method.path;
    EXPECT_EQ(method.handle != nullptr, !method.open_upload && !method.open_download)
        << method.path;
  }
  std::vector<const proto::Rpc*> declared = proto::AllRpcs();
  const auto& kserve = *inference::ModelInferRequest::descriptor()->file()->service(0);
  for (int i = 0; i < kserve.method_count(); ++i) declared.push_back(kserve.method(i));
  EXPECT_THAT(served, testing::UnorderedElementsAreArray(declared));
}

TEST(AddressTest, IsAHostAndAPort) {
  EXPECT_EQ(Must(Address::Parse("localhost:0")).ToString(), "localhost:0");
  EXPECT_EQ(Must(Address::Parse("[::1]:7070")).host, "::1");
  EXPECT_EQ(Must(Address::Parse("[::1]:7070")).ToString(), "[::1]:7070");
  for (const char* text : {"", "7070", ":7070", "host:", "host:65536", "host:-1", "host:1x"}) {
    EXPECT_THAT(Address::Parse(text).status(), Fails(Code::kInvalidArgument, "HOST:PORT")) << text;
  }
}

TEST(ResourcesTest, AMemoryLimitCountsInEitherVersionOfCgroups) {
  const ScratchDirectory cgroup;
  WriteFile(cgroup.path() / "memory.max", "max\n");
  EXPECT_GT(AvailableMemory({cgroup.path()}), 64 << 20);
  WriteFile(cgroup.path() / "memory.max", "2000\n");
  EXPECT_EQ(AvailableMemory({cgroup.path()}), 2000);
  std::filesystem::create_directory(cgroup.path() / "memory");
  WriteFile(cgroup.path() / "memory/memory.limit_in_bytes", "1000\n");
  EXPECT_EQ(AvailableMemory({cgroup.path()}), 1000);
}

TEST(ResourcesTest, AServiceHasTheTighterOfItsOwnLimitAndItsSlices) {
  const ScratchDirectory root;
  std::filesystem::create_directories(root.path() / "system.slice/factord.service");
  WriteFile(root.path() / "membership",
            "1:name=systemd:/other\n0::/system.slice/factord.service\n");
  const Cgroups cgroups = FindCgroups(root.path(), root.path() / "membership");
  WriteFile(root.path() / "system.slice/factord.service/memory.max", "2000\n");
  EXPECT_EQ(AvailableMemory(cgroups), 2000);
  WriteFile(root.path() / "system.slice/memory.max", "1000\n");
  EXPECT_EQ(AvailableMemory(cgroups), 1000);
}

TEST(ResourcesTest, ACpuQuotaLimitsTheCores) {
  const ScratchDirectory cgroup;
  const int unlimited = AvailableCores({cgroup.path()});
  WriteFile(cgroup.path() / "cpu.max", "max 100000\n");
  EXPECT_EQ(AvailableCores({cgroup.path()}), unlimited);
  WriteFile(cgroup.path() / "cpu.max", "50000 100000\n");
  EXPECT_EQ(AvailableCores({cgroup.path()}), 1);
  WriteFile(cgroup.path() / "cpu.max", "150000 100000\n");
  EXPECT_EQ(AvailableCores({cgroup.path()}), std::min(2, unlimited));
}

}  // namespace
}  // namespace factord::service
