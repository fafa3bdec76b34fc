#include "client/cli/syntax.h"

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "linalgd/v1/compute.pb.h"

namespace linalgd::cli {
namespace {

namespace pb = google::protobuf;

constexpr std::string_view kOperationsProto =
#include "operations_proto.inc"
    ;

// The generated descriptors lack the comments, so the source is parsed again.
const pb::FileDescriptor& ParseWithComments(pb::DescriptorPool& pool) {
  pb::io::ArrayInputStream bytes(kOperationsProto.data(), kOperationsProto.size());
  pb::io::Tokenizer tokens(&bytes, nullptr);
  pb::FileDescriptorProto file;
  file.set_name("operations.proto");
  pool.AllowUnknownDependencies();
  const pb::FileDescriptor* built =
      pb::compiler::Parser().Parse(&tokens, &file) ? pool.BuildFile(file) : nullptr;
  if (built == nullptr) throw std::logic_error("operations.proto cannot be parsed");
  return *built;
}

template <class Descriptor>
std::string CommentOn(const Descriptor& descriptor) {
  pb::SourceLocation location;
  if (!descriptor.GetSourceLocation(&location)) return "";
  return Join(Split(Trim(location.leading_comments), '\n'), " ");
}

void AddChoices(const pb::EnumDescriptor& type, OptionSyntax& option) {
  option.kind = OptionSyntax::Kind::kChoice;
  if (option.help.empty()) option.help = CommentOn(type);
  // Value 0 is PREFIX_UNSPECIFIED, which stands for value 1.
  const size_t prefix = type.value(0)->name().rfind('_') + 1;
  for (int k = 1; k < type.value_count(); ++k) {
    const std::string word = Lowercase(type.value(k)->name().substr(prefix));
    option.choices.emplace(word, type.value(k)->number());
    option.help += Cat('\n', word, k == 1 ? " (the default)" : "", ": ", CommentOn(*type.value(k)));
  }
}

OptionSyntax OptionFor(const pb::FieldDescriptor& field) {
  using Kind = OptionSyntax::Kind;
  OptionSyntax option{std::string(field.name()), CommentOn(field)};
  if (field.enum_type() != nullptr) {
    AddChoices(*field.enum_type(), option);
  } else if (field.type() == pb::FieldDescriptor::TYPE_BOOL) {
    option.kind = field.has_presence() ? Kind::kEitherWay : Kind::kFlag;
  } else if (field.type() == pb::FieldDescriptor::TYPE_DOUBLE) {
    option.kind = field.is_repeated() ? Kind::kReals : Kind::kReal;
  } else {
    option.kind = field.is_repeated() ? Kind::kIntegers : Kind::kInteger;
  }
  return option;
}

}  // namespace

std::vector<Syntax> SyntaxOfOperations() {
  pb::DescriptorPool pool;
  const pb::FileDescriptor& file = ParseWithComments(pool);
  std::vector<Syntax> all;
  for (const Operation& operation : AllOperations()) {
    const auto* call = v1::ComputeRequest::descriptor()->FindFieldByName(operation.name);
    const pb::Descriptor& message = *file.FindMessageTypeByName(call->message_type()->name());
    Syntax& syntax = all.emplace_back(Syntax{&operation, CommentOn(message)});
    for (int k = 0; k < message.field_count(); ++k) {
      const pb::FieldDescriptor& field = *message.field(k);
      if (operation.IndexOf(field.name()) >= 0) {
        syntax.operand_help.emplace(field.name(), CommentOn(field));
      } else {
        syntax.options.push_back(OptionFor(field));
      }
    }
  }
  return all;
}

}  // namespace linalgd::cli
