#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "supervise/process_host.h"

namespace linalgd {

// A program that we started, in a process group of its own, so that Ctrl-C at a terminal does not
// reach it. Its standard output and error come back through a pipe.
class Child {
 public:
  using LineListener = std::function<void(std::string_view)>;

  // The descriptor under which the program finds `passed`.
  static constexpr int kPassedDescriptor = 3;

  // `settings` such as "NAME=value" go before our own environment. Throws std::runtime_error.
  Child(const std::filesystem::path& program, std::vector<std::string> arguments,
        std::vector<std::string> settings, int passed, LineListener listener);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Kills it, and reaps it if it ends soon.
  ~Child();

  int pid() const { return pid_; }
  // Readable when ReadOutput() has work; -1 after the end of the output.
  int output_descriptor() const { return output_.get(); }
  bool stopped() const { return stopped_; }

  // None of these blocks.
  void ReadOutput();
  void Kill() const;
  std::optional<Exit> Reap();

 private:
  void EndLine();

  int pid_ = 0;
  bool reaped_ = false;
  bool stopped_ = false;
  Descriptor output_;
  LineListener listener_;
  std::string line_;
  std::string last_line_;
};

}  // namespace linalgd
