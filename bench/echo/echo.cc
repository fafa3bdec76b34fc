// gRPC with no work behind it: the ceiling against which the benchmarks measure the service.
//
//   linalgd-echo serve    prints its loopback address, and serves until its input closes.
//                         /echo/Echo returns the request's bytes, and /echo/Drop returns none.
//   linalgd-echo load ADDRESS CALLERS CONNECTIONS SECONDS
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/impl/client_unary_call.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/heap.h"

namespace linalgd {
namespace {

constexpr size_t kCallBytes = 600;

grpc::ByteBuffer BufferOf(size_t size) {
  const grpc::Slice slice(std::string(size, 'x'));
  return {&slice, 1};
}

class Reply : public grpc::ServerGenericBidiReactor {
 public:
  explicit Reply(bool echo) : echo_(echo) { StartRead(&bytes_); }

 private:
  void OnReadDone(bool ok) override {
    if (!echo_ || !ok) bytes_ = BufferOf(0);
    StartWriteAndFinish(&bytes_, {}, grpc::Status::OK);
  }
  void OnDone() override { delete this; }

  bool echo_;
  grpc::ByteBuffer bytes_;
};

class Service : public grpc::CallbackGenericService {
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new Reply(context->method() == "/echo/Echo");
  }
};

void Serve() {
  Service service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1).RegisterCallbackGenericService(&service);
  const auto server = builder.BuildAndStart();
  std::cout << "127.0.0.1:" << port << '\n' << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  server->Shutdown(std::chrono::system_clock::now());
}

// Returns the latency of each call that started after `from`.
std::vector<double> Call(const std::shared_ptr<grpc::Channel>& channel, Time from, Time until) {
  const grpc::internal::RpcMethod method("/echo/Echo", grpc::internal::RpcMethod::NORMAL_RPC,
                                         channel);
  const grpc::ByteBuffer request = BufferOf(kCallBytes);
  std::vector<double> latencies;
  for (Time start = Now(); start < until || latencies.empty(); start = Now()) {
    grpc::ClientContext context;
    grpc::ByteBuffer reply;
    const grpc::Status status =
        grpc::internal::BlockingUnaryCall(channel.get(), method, &context, request, &reply);
    if (!status.ok() || reply.Length() != kCallBytes)
      throw std::runtime_error("no echo: " + status.error_message());
    if (start >= from) latencies.push_back(ToSeconds(Now() - start));
  }
  return latencies;
}

void Load(const std::string& address, int callers, int connections, double seconds) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  std::vector<std::shared_ptr<grpc::Channel>> channels(connections);
  for (auto& channel : channels) {
    channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }
  const Time from = Now() + FromSeconds(seconds / 5);
  std::vector<std::future<std::vector<double>>> threads(callers);
  for (int k = 0; k < callers; ++k) {
    threads[k] = std::async(std::launch::async, Call, channels.at(k % connections), from,
                            from + FromSeconds(seconds));
  }
  std::vector<double> all;
  for (auto& thread : threads) std::ranges::copy(thread.get(), std::back_inserter(all));
  std::ranges::sort(all);
  std::cout << R"({"calls_per_second": )" << static_cast<double>(all.size()) / seconds
            << R"(, "p50_seconds": )" << all.at(all.size() / 2) << "}\n";
}

}  // namespace
}  // namespace linalgd

int main(int argc, char** argv) try {
  linalgd::KeepFreedMemory();
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && words[0] == "serve") {
    linalgd::Serve();
  } else if (words.size() == 5 && words[0] == "load") {
    linalgd::Load(words[1], std::stoi(words[2]), std::max(std::stoi(words[3]), 1),
                  std::stod(words[4]));
  } else {
    std::cerr << "usage: linalgd-echo serve | load ADDRESS CALLERS CONNECTIONS SECONDS\n";
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << "linalgd-echo: " << error.what() << '\n';
  return 1;
}
