#include "service/grpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "status/errors.h"

namespace factord::service {
namespace {

using grpc::reflection::v1alpha::ServerReflectionRequest;
using grpc::reflection::v1alpha::ServerReflectionResponse;

// Adds `file`, and every file that it imports, to `response`.
absl::Status DescribeFile(const google::protobuf::FileDescriptor* file,
                          ServerReflectionResponse& response) {
  if (file == nullptr) return NotFound("there is no such file or symbol");
  std::vector files = {file};
  for (size_t i = 0; i < files.size(); ++i) {
    google::protobuf::FileDescriptorProto description;
    files[i]->CopyTo(&description);
    response.mutable_file_descriptor_response()->add_file_descriptor_proto(
        description.SerializeAsString());
    for (int j = 0; j < files[i]->dependency_count(); ++j) {
      const auto* const imported = files[i]->dependency(j);
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
  }
  return absl::OkStatus();
}

// Answers one reflection request. No message of the API has extensions.
absl::Status Reflect(const std::set<std::string>& services, const ServerReflectionRequest& request,
                     ServerReflectionResponse& response) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  switch (request.message_request_case()) {
    case ServerReflectionRequest::kFileByFilename:
      return DescribeFile(pool.FindFileByName(request.file_by_filename()), response);
    case ServerReflectionRequest::kFileContainingSymbol:
      return DescribeFile(pool.FindFileContainingSymbol(request.file_containing_symbol()),
                          response);
    case ServerReflectionRequest::kFileContainingExtension:
      return NotFound("there is no such extension");
    case ServerReflectionRequest::kAllExtensionNumbersOfType:
      if (pool.FindMessageTypeByName(request.all_extension_numbers_of_type()) == nullptr) {
        return NotFound("there is no such type");
      }
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
      return absl::OkStatus();
    case ServerReflectionRequest::kListServices:
      for (const std::string& name : services) {
        response.mutable_list_services_response()->add_service()->set_name(name);
      }
      return absl::OkStatus();
    default:
      return Unimplemented("the request asks for nothing that the server knows");
  }
}

class ReflectionCall final : public GrpcCall {
 public:
  ReflectionCall(const GrpcServerParts& parts, grpc::CallbackServerContext& context,
                 const std::set<std::string>& services)
      : GrpcCall(parts, context), services_(services) {}

  void Start() override { Read(kMaxAnonymousBytes); }

 private:
  void OnMessage() override {
    const absl::Status status = Answer();
    status.ok() ? Write() : End(status);
  }

  void OnWritten() override { Start(); }
  void OnNoMessage() override { End(absl::OkStatus()); }

  absl::Status Answer() {
    ServerReflectionResponse response;
    ServerReflectionRequest& request = *response.mutable_original_request();
    RETURN_IF_ERROR(ParseSmall(request));
    response.set_valid_host(request.host());
    if (const absl::Status status = Reflect(services_, request, response); !status.ok()) {
      response.mutable_error_response()->set_error_code(status.raw_code());
      response.mutable_error_response()->set_error_message(MessageOf(status));
    }
    return Serialize(response, /*may_refuse=*/true);
  }

  const std::set<std::string>& services_;
};

}  // namespace

ReflectionService::ReflectionService(const GrpcServerParts& parts, std::set<std::string> services)
    : services_(std::move(services)) {
  const auto& protocol = *ServerReflectionRequest::descriptor()->file()->service(0);
  services_.emplace(protocol.full_name());
  Add(*protocol.method(0), [this, parts](grpc::CallbackServerContext& context) {
    return new ReflectionCall(parts, context, services_);
  });
}

}  // namespace factord::service
