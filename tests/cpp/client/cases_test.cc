// The table of retry and cutting cases that the Python client's tests read too.
#include <absl/status/status.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "client/cpp/assembly.h"
#include "client/cpp/passes.h"
#include "client/cpp/replica.h"
#include "client/cpp/retries.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;
using Fields = std::vector<std::string>;

// The table lies above the program, in a checkout and in the archive.
std::vector<Fields> CasesOf(const std::string& kind) {
  const std::filesystem::path name = "tests/client/cases/retry_and_cutting.tsv";
  std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe");
  while (folder.has_relative_path() && !exists(folder / name)) folder = folder.parent_path();
  std::ifstream table(folder.has_relative_path() ? folder / name : name);
  std::vector<Fields> cases;
  for (std::string line; std::getline(table, line);) {
    if (line.starts_with(kind + '\t')) cases.emplace_back(absl::StrSplit(line, '\t'));
  }
  if (cases.empty()) throw std::runtime_error("no cases were found in " + name.string());
  return cases;
}

grpc::StatusCode CodeNamed(const std::string& name) {
  for (int code = 0; code <= grpc::UNAUTHENTICATED; ++code) {
    if (absl::StatusCodeToString(static_cast<absl::StatusCode>(code)) == name)
      return static_cast<grpc::StatusCode>(code);
  }
  throw std::runtime_error("there is no status " + name);
}

TEST(Cases, OfRetries) {
  const ClientOptions options{.patience = 10s, .busy_patience = 100s};
  for (const Fields& row : CasesOf("retry")) {
    const RpcError error({CodeNamed(row.at(2)), row.at(5)}, row[3] == "-" ? "" : row[3], {},
                         row[4] == "-" ? std::nullopt : std::optional(std::stoi(row[4])));
    detail::Retries retries(options, detail::Clock::time_point::max());
    std::chrono::milliseconds waited{0};
    while (const auto wait = retries.WaitAfter(error, detail::Clock::time_point(waited))) {
      EXPECT_GE(wait->count(), error.pushback_ms().value_or(1));
      waited += *wait;
    }
    const char* seen = waited == 0s                    ? "final"
                       : waited > 8s && waited < 10s   ? "unavailable"
                       : waited > 98s && waited < 100s ? "busy"
                                                       : "another time";
    EXPECT_EQ(seen, row.at(6)) << row[1];
  }
}

Shape ShapeIn(const std::string& word) {
  Shape shape;
  for (const std::string_view axis : absl::StrSplit(word.substr(word.find(':') + 1), 'x'))
    shape.push_back(std::stoll(std::string(axis)));
  return shape;
}

Tensor OperandOf(const std::string& word, const std::vector<Tensor>& outputs) {
  if (word.starts_with('@')) {
    const Tensor& output = outputs.at(std::stoi(word.substr(1)));
    return word.find(':') == std::string::npos ? output : output.Reshape(ShapeIn(word));
  }
  const Shape shape = ShapeIn(word);
  if (!word.starts_with("h:")) return {shape, std::vector<double>(Product(shape))};
  // A channel connects only when it is used, and nothing is sent here.
  const auto replica = std::make_shared<detail::Replica>("unix:unused", "", ClientOptions());
  return {v1::DTYPE_FLOAT64, shape, std::make_shared<detail::Remote>(detail::Remote{"h", replica})};
}

Request RequestOf(const std::string& name, const std::vector<Tensor>& operands) {
  if (name == "inv") return op::Inv(operands.at(0));
  if (name == "det") return op::Det(operands.at(0));
  if (name == "add") return op::Add(operands.at(0), operands.at(1));
  if (name == "matmul") return op::Matmul(operands.at(0), operands.at(1));
  if (name.starts_with("sum")) return op::Sum(operands.at(0), std::stoi(name.substr(3)));
  throw std::runtime_error("the test knows no operation " + name);
}

detail::Call CallOf(const Fields& steps) {
  Pipeline pipeline;
  std::vector<Tensor> outputs;
  detail::Call call;
  for (const std::string& step : steps) {
    Fields words = absl::StrSplit(step, ' ');
    const bool keep = std::erase(words, "keep") > 0;
    std::vector<Tensor> operands;
    for (const std::string& word : std::span(words).subspan(1))
      operands.push_back(OperandOf(word, outputs));
    if (steps.size() == 1) {
      call.Add(RequestOf(words[0], operands));
      call.ChooseOutputs({.keep_all = keep});
      return call;
    }
    outputs.push_back(pipeline.Add(RequestOf(words[0], operands)).begin()->second);
    if (keep) pipeline.Keep(outputs.back());
    if (!keep && outputs.size() == steps.size()) pipeline.Fetch(outputs.back());
  }
  return pipeline.call();
}

v1::Limits LimitsOf(int64_t mebibytes, int64_t matrices) {
  v1::Limits limits;
  limits.set_host_memory_bytes(mebibytes << 20);
  limits.set_max_matrices(matrices);
  return limits;
}

TEST(Cases, OfCutting) {
  for (const Fields& row : CasesOf("cut")) {
    SCOPED_TRACE(row.at(1));
    const v1::Limits limits = LimitsOf(std::stoll(row.at(2)), std::stoll(row.at(3)));
    detail::Call call = CallOf(absl::StrSplit(row.at(4), "; "));
    detail::Parts parts(call.program, FindBatch(call.program), limits);
    int count = 0;
    int64_t returned = 0;
    for (; const auto part = parts.Next(); ++count) {
      const detail::Size size = Measure(call.program, *part);
      EXPECT_LE(size.memory, limits.host_memory_bytes());
      EXPECT_LE(size.matrices, limits.max_matrices());
      returned += size.returned;
    }
    EXPECT_EQ(count == 1 ? "whole" : "cut", row.at(5));
    EXPECT_EQ(returned, Measure(call.program, {}).returned);
  }
}

TEST(Parts, ALargeSharedOperandIsNotRepeatedForEveryFewMiB) {
  detail::Call call = CallOf({"matmul 1000x1000 20000x1000x1"});
  detail::Parts parts(call.program, FindBatch(call.program), LimitsOf(4096, 1 << 30));
  int64_t moved = 0;
  int count = 0;
  for (; const auto part = parts.Next(); ++count) moved += Measure(call.program, *part).traffic();
  EXPECT_GT(count, 1);
  EXPECT_LE(moved, Measure(call.program, {}).traffic() * 9 / 8);
}

TEST(Parts, TheCallIsVerifiedOnlyIfAllAre) {
  for (const int64_t unverified : {-1, 0, 1, 2}) {
    detail::Call call = CallOf({"det 3x2x2"});
    detail::Parts parts(call.program, FindBatch(call.program), LimitsOf(4096, 1));
    detail::Assembly assembly(call);
    while (const auto part = parts.Next()) {
      v1::ComputeResponse reply;
      reply.mutable_execution()->set_verified(part->origin.at(0) != unverified);
      assembly.Count(*part, reply);
    }
    EXPECT_EQ(std::move(assembly).Finish().execution.verified(), unverified < 0);
  }
}

}  // namespace
}  // namespace linalgd
