// Elements that are on a server.
#pragma once

#include <memory>
#include <string>

namespace linalgd::detail {

class Replica;

class Remote {
 public:
  // A resident tensor, which it releases when it is destroyed.
  Remote(std::string handle, std::shared_ptr<Replica> replica)
      : name_(std::move(handle)), replica_(std::move(replica)) {}
  // An output of a step of the pipeline that has this number.
  Remote(std::string name, uint64_t pipeline) : name_(std::move(name)), pipeline_(pipeline) {}
  Remote(const Remote&) = delete;
  Remote& operator=(const Remote&) = delete;
  ~Remote();

  bool is_resident() const { return replica_ != nullptr; }
  const std::string& name() const { return name_; }
  const std::shared_ptr<Replica>& replica() const { return replica_; }
  uint64_t pipeline() const { return pipeline_; }

 private:
  const std::string name_;
  const std::shared_ptr<Replica> replica_;
  const uint64_t pipeline_ = 0;
};

}  // namespace linalgd::detail
