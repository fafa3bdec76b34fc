#include "server/rpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <stdexcept>

#include "grpc/reflection/v1/reflection.grpc.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"

namespace linalgd {
namespace {

using google::protobuf::FileDescriptor;
using Question = grpc::reflection::v1::ServerReflectionRequest;
using ReflectedAnswer = grpc::reflection::v1::ServerReflectionResponse;

constexpr unsigned char kDescriptorSet[] = {
#include "descriptors.inc"
};

class Catalogue {
 public:
  Catalogue() {
    if (!files_.ParseFromArray(kDescriptorSet, sizeof kDescriptorSet) ||
        !std::ranges::all_of(files_.file(),
                             [&](const auto& file) { return pool_.BuildFile(file) != nullptr; })) {
      throw std::logic_error("the protos' descriptors cannot be read");
    }
  }

  ReflectedAnswer Answer(const Question& question) const {
    ReflectedAnswer answer;
    answer.set_valid_host(question.host());
    *answer.mutable_original_request() = question;
    const FileDescriptor* file =
        question.has_file_by_filename()
            ? pool_.FindFileByName(question.file_by_filename())
            : pool_.FindFileContainingSymbol(question.file_containing_symbol());
    const std::string& extended = question.all_extension_numbers_of_type();
    if (question.has_list_services()) {
      ListServices(answer);
    } else if (file != nullptr) {
      AddWithImports(file, answer);
    } else if (pool_.FindMessageTypeByName(extended) != nullptr) {
      answer.mutable_all_extension_numbers_response()->set_base_type_name(extended);
    } else {
      answer.mutable_error_response()->set_error_code(grpc::NOT_FOUND);
      answer.mutable_error_response()->set_error_message("there is no such file or symbol");
    }
    return answer;
  }

 private:
  void ListServices(ReflectedAnswer& answer) const {
    for (const auto& file : files_.file()) {
      for (const auto& service : file.service()) {
        answer.mutable_list_services_response()->add_service()->set_name(file.package() + '.' +
                                                                         service.name());
      }
    }
  }

  void AddWithImports(const FileDescriptor* first, ReflectedAnswer& answer) const {
    std::vector wanted = {first};
    for (size_t next = 0; next < wanted.size(); ++next) {
      const FileDescriptor& file = *wanted[next];
      for (int k = 0; k < file.dependency_count(); ++k) {
        if (std::ranges::count(wanted, file.dependency(k)) == 0)
          wanted.push_back(file.dependency(k));
      }
      const auto found = std::ranges::find_if(
          files_.file(), [&](const auto& each) { return each.name() == file.name(); });
      answer.mutable_file_descriptor_response()->add_file_descriptor_proto(
          found->SerializeAsString());
    }
  }

  google::protobuf::FileDescriptorSet files_;
  google::protobuf::DescriptorPool pool_;
};

// It holds no thread while its caller is silent.
class Conversation : public grpc::ServerBidiReactor<Question, ReflectedAnswer> {
 public:
  Conversation() { StartRead(&question_); }

 private:
  void OnReadDone(bool ok) override {
    static const Catalogue kCatalogue;
    if (!ok) return Finish(grpc::Status::OK);
    answer_ = kCatalogue.Answer(question_);
    StartWrite(&answer_);
  }
  void OnWriteDone(bool ok) override { ok ? StartRead(&question_) : Finish(grpc::Status::OK); }
  void OnDone() override { delete this; }

  Question question_;
  ReflectedAnswer answer_;
};

template <class Version>
class ReflectionService : public Version::CallbackService {
  grpc::ServerBidiReactor<Question, ReflectedAnswer>* ServerReflectionInfo(
      grpc::CallbackServerContext* /*context*/) override {
    return new Conversation();
  }
};

}  // namespace

std::vector<std::unique_ptr<grpc::Service>> MakeReflectionServices() {
  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(std::make_unique<ReflectionService<grpc::reflection::v1::ServerReflection>>());
  services.push_back(
      std::make_unique<ReflectionService<grpc::reflection::v1alpha::ServerReflection>>());
  return services;
}

}  // namespace linalgd
