#pragma once

#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <functional>

#include "core/error.h"
#include "wire/lengths.h"

namespace linalgd {

// Requests reach the handlers as bytes, so that none is parsed before its caller is known and its
// lists are found to be short. This empties `bytes`, whose slices `data` fields go on pointing to.
// `expect_steps` learns how many steps a long message has. Throws Error.
template <class Message>
Message Parse(grpc::ByteBuffer& bytes, const std::function<void(int)>& expect_steps = nullptr) {
  if (bytes.Length() > wire::kMostFramingBytes) {
    grpc::ProtoBufferReader reader(&bytes);
    const int steps = wire::CheckLengths(*Message::descriptor(), reader);
    if (expect_steps) expect_steps(steps);
  }
  Message message;
  if (!grpc::GenericDeserialize<grpc::ProtoBufferReader, Message>(&bytes, &message).ok()) {
    Reject("the request is not a valid ", Message::descriptor()->full_name());
  }
  return message;
}

}  // namespace linalgd
