// What all calls share: cutting, sending a tensor once, cached programs and the carriers.
#include <gmock/gmock.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <numeric>
#include <semaphore>

#include "base/ids.h"
#include "base/text.h"
#include "client/cpp/connections.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "tests/cpp/client/server.h"
#include "tests/cpp/client/traffic.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;
using test::Traffic;
using test::Values;
using testing::ElementsAre;

Tensor From(double first, const Shape& shape) {
  std::vector<double> values(Product(shape));
  std::iota(values.begin(), values.end(), first);
  return {shape, values};
}

template <class Body>
RpcError ErrorOf(Body body) {
  try {
    body();
  } catch (const RpcError& error) {
    return error;
  }
  throw std::logic_error("there was no RpcError");
}

std::string NewSocketPath() { return Cat(testing::TempDir(), "linalgd-", getpid(), '-', NewId()); }

double Twice(const Client& client, double x, const RunOptions& options = {}) {
  return Values(client.Run(op::Add(From(x, {1}), From(x, {1})), options)["sum"]).at(0);
}

// `a` and as many more of it as there are steps.
Pipeline Multiple(const Tensor& a, int steps) {
  Pipeline pipeline;
  Tensor sum = a;
  for (int step = 0; step < steps; ++step) sum = pipeline.Add(op::Add(sum, a)).at("sum");
  return pipeline;
}

class CallPath : public testing::Test {
 protected:
  Traffic& traffic = Traffic::Watch();
  const std::string path = NewSocketPath();
  std::unique_ptr<test::Server> server =
      std::make_unique<test::Server>(std::vector{"--local-socket=" + path});
  const Client client{server->address()};
  const Client local{server->address(), {.local_socket = path}};

  void Restart() {
    const std::string address = server->address();
    server.reset();
    server = std::make_unique<test::Server>(std::vector{"--local-socket=" + path}, address);
  }
  void TearDown() override { std::filesystem::remove(path); }
};

TEST_F(CallPath, APipelineLargerThanTheServerIsCutAndItsFailuresKeepTheirPlaces) {
  const Tensor a = From(-150000, {200000, 1, 1}).As(v1::DTYPE_FLOAT32);
  Pipeline pipeline;
  const Tensor scaled = pipeline.Add(op::Matmul(a, client.Upload(From(2, {1, 1})))).at("product");
  const Tensor inverse = pipeline.Add(op::Inv(scaled)).at("inverse");
  pipeline.Add(op::Add(inverse.Reshape({200000}), a.Reshape({200000})));
  const PipelineResult result = client.Run(pipeline, {.check = false});
  ASSERT_EQ(result.steps.size(), 3);
  ASSERT_EQ(result.steps[1].failure_count, 1);
  EXPECT_THAT(result.steps[1].failures[0].index(), ElementsAre(150000));
  const auto sum = result.steps[2]["sum"].values<double>();
  for (int k = 0; k < 200000; ++k) {
    const double x = k - 150000;
    ASSERT_EQ(result.steps[1].info.values<int32_t>()[k], x == 0) << k;
    ASSERT_TRUE(x == 0 || sum[k] == (1 / (2 * x)) + x) << k;
  }
}

TEST_F(CallPath, ATensorThatIsUsedTwiceTravelsOnce) {
  const Tensor a = From(0, {10000});
  EXPECT_EQ(Values(client.Run(Multiple(a, 3)).steps.at(2)["sum"])[9999], 4 * 9999);
  EXPECT_LT(traffic.bytes.exchange(0), 1.5 * a.bytes().size());
  const Tensor kept = client.Run(op::Add(a, a), {.keep_all = true})["sum"];
  EXPECT_LT(traffic.bytes, 1.5 * a.bytes().size());
  EXPECT_EQ(Values(client.Download(kept))[9999], 2 * 9999);
}

TEST_F(CallPath, CopiesOfAPipelineGoTheirOwnWays) {
  const Pipeline first = Multiple(From(1, {1}), 1);
  Pipeline second = first;
  const Tensor added = second.Add(op::Inv(From(4, {1, 1}))).at("inverse");
  EXPECT_EQ(client.Run(first).steps.size(), 1);
  EXPECT_THAT(Values(client.Run(second).Fetched(added)), ElementsAre(0.25));
  EXPECT_THROW(Pipeline(first).Fetch(added), std::invalid_argument);
  EXPECT_THROW(client.Run(Pipeline()), std::invalid_argument);
  EXPECT_THROW(client.Run(op::Inv(From(4, {1, 1})), {.keep = {"x"}}), std::invalid_argument);
}

TEST_F(CallPath, AnErrorHasTheCallersStepOnEveryCarrier) {
  const Tensor gone = client.Upload(From(1, {1}));
  client.Release(gone);
  const Tensor gone_locally = local.Upload(From(1, {1}));
  local.Release(gone_locally);
  for (const int64_t size : {1, 10000}) {
    for (const Tensor& handle : {gone, gone_locally}) {
      Pipeline pipeline = Multiple(From(0, {size}), 2);
      pipeline.Add(op::Sum(handle, 0));
      const RpcError error = ErrorOf([&] { client.Run(pipeline); });
      EXPECT_EQ(error.reason(), "HANDLE_RELEASED");
      EXPECT_EQ(error.step(), 2);
    }
  }
  EXPECT_EQ(ErrorOf([&] { client.Download(gone); }).step(), std::nullopt);
}

TEST_F(CallPath, ARepeatedPipelineIsRerunAndSentAgainToAServerThatLacksIt) {
  const auto bytes_for = [&](double x) {
    const int64_t before = traffic.bytes;
    EXPECT_THAT(Values(client.Run(Multiple(From(x, {1}), 100)).steps.at(99)["sum"]),
                ElementsAre(101 * x));
    return traffic.bytes - before;
  };
  const int64_t whole = bytes_for(1);
  EXPECT_LT(bytes_for(2), whole / 10);
  Restart();
  EXPECT_GE(bytes_for(3), whole);
  EXPECT_LT(bytes_for(4), whole / 10);
}

TEST(ProgramCache, EveryReplicaInARotationLearnsTheProgram) {
  for (const size_t replicas : {1, 2, 3, 5}) {
    detail::ProgramCache cache;
    std::vector<bool> knows(replicas);
    size_t turn = 0;
    const auto send = [&](const v1::ComputeRequest& request) {
      auto known = knows[turn++ % replicas];
      if (request.has_rerun() && !known) throw RpcError({grpc::NOT_FOUND, ""}, "UNKNOWN_PROGRAM");
      known = true;
      v1::ComputeResponse reply;
      reply.set_program(request.has_rerun() ? "" : "digest");
      return reply;
    };
    for (int call = 0; call < 30; ++call) cache.Send({}, {}, send);
    const size_t before = turn;
    for (int call = 0; call < 10; ++call) EXPECT_EQ(cache.Send({}, {}, send).program(), "");
    EXPECT_EQ(turn - before, 10) << replicas;
  }
}

TEST_F(CallPath, ARerunKeepsOutputsAndTakesHandlesOfAnyOwnShape) {
  for (const Shape& own : {Shape{4}, Shape{4}, Shape{2, 2}}) {
    const double first = NewId();
    Pipeline pipeline;
    const Tensor handle = client.Upload(From(first, own)).Reshape({4});
    const Tensor sum = pipeline.Add(op::Add(handle, From(1, {4}))).at("sum");
    pipeline.Keep(sum);
    EXPECT_EQ(Values(client.Download(client.Run(pipeline).Kept(sum)))[3], first + 7);
  }
}

TEST_F(CallPath, SmallCallsOfManyThreadsShareMessagesAndGetTheirOwnAnswers) {
  Twice(client, 0);
  Traffic::Watch();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 32; ++thread) {
    threads.emplace_back([&, thread] {
      // A few of the larger calls together pass the server's limit on a message.
      const int64_t size = thread % 4 == 0 ? 1 : 1000;
      for (int x = 100 * thread; x < (100 * thread) + 50; ++x)
        EXPECT_EQ(Values(client.Run(op::Add(From(x, {size}), From(x, {1})))["sum"])[0], 2 * x);
    });
  }
  threads.clear();
  EXPECT_EQ(traffic.Rpcs("Compute") + traffic.Rpcs("ComputeStream"), 0);
  EXPECT_LT(traffic.messages, 32 * 50);
}

TEST_F(CallPath, SmallCallsOnASilentServerEndAtTheirDeadlineOrWhenCancelled) {
  for (const Client& each : {client, local}) {
    Twice(each, 1);
    kill(server->pid(), SIGSTOP);
    // Its threads go on until each has seen the signal.
    ASSERT_EQ(waitpid(server->pid(), nullptr, WUNTRACED), server->pid());
    EXPECT_EQ(ErrorOf([&] { Twice(each, 2, {.timeout = 50ms}); }).code(), grpc::DEADLINE_EXCEEDED);
    Pending pending = each.Start(op::Inv(From(1, {1, 1})));
    EXPECT_FALSE(pending.WaitFor(50ms));
    pending.Cancel();
    EXPECT_EQ(ErrorOf([&] { pending.Get(); }).code(), grpc::CANCELLED);
    kill(server->pid(), SIGCONT);
    EXPECT_EQ(Twice(each, 3), 6);
  }
}

TEST_F(CallPath, SmallCallsUseTheLocalSocketAlsoAfterARestart) {
  const auto uses_socket = [&] {
    Traffic::Watch();
    EXPECT_EQ(Twice(local, 4), 8);
    return traffic.messages == 0;
  };
  EXPECT_THAT(Values(local.Download(local.Upload(From(5, {1})))), ElementsAre(5));
  EXPECT_EQ(Twice(local, 1), 2);
  EXPECT_EQ(traffic.Rpcs("Compute") + traffic.Rpcs("ComputeMany"), 0);
  EXPECT_TRUE(uses_socket());
  EXPECT_EQ(Values(local.Run(op::Sum(From(0, {3000}), 0))["sum"])[0], 1500 * 2999);
  Restart();
  for (const Time until = Now() + 30s; !uses_socket(); std::this_thread::sleep_for(50ms))
    ASSERT_LT(Now(), until);
}

TEST_F(CallPath, TheSocketsServerIsFoundAmongReplicasAndAWrongSocketIsNamed) {
  const test::Server other;
  const Client both(Cat("ipv4:", other.address(), ',', server->address()), {.local_socket = path});
  EXPECT_EQ(Twice(both, 1), 2);
  EXPECT_EQ(traffic.Rpcs("Compute") + traffic.Rpcs("ComputeMany"), 0);
  for (const Client& wrong : {Client(other.address(), {.local_socket = path}),
                              Client(server->address(), {.local_socket = path + "-missing"})}) {
    const RpcError error = ErrorOf([&] { Twice(wrong, 1); });
    EXPECT_EQ(error.reason(), "NO_LOCAL_SOCKET");
    EXPECT_THAT(error.details(), testing::HasSubstr(path));
  }
}

// It has only Compute, and refuses the newer fields, whatever limits it has announced.
class OlderReplica : public v1::LinearAlgebraService::Service {
 public:
  explicit OlderReplica(const std::string& address)
      : stub_(detail::MakeChannel(address, {}, detail::Reach::kFirst)) {}

  grpc::Status GetServerInfo(grpc::ServerContext*, const v1::GetServerInfoRequest* request,
                             v1::GetServerInfoResponse* reply) override {
    grpc::ClientContext context;
    return stub_.GetServerInfo(&context, *request, reply);
  }
  grpc::Status Compute(grpc::ServerContext* caller, const v1::ComputeRequest* request,
                       v1::ComputeResponse* reply) override {
    grpc::ClientContext context;
    if (!request->remember()) return stub_.Compute(&context, *request, reply);
    caller->AddTrailingMetadata("linalgd-reason", "UNKNOWN_FIELD");
    return {grpc::INVALID_ARGUMENT, "remember"};
  }

 private:
  detail::Stub stub_;
};

std::unique_ptr<grpc::Server> Serve(grpc::Service& service, std::string& address) {
  int port = 0;
  auto server = grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                    .RegisterService(&service)
                    .BuildAndStart();
  address = Cat("127.0.0.1:", port);
  return server;
}

TEST_F(CallPath, FallsBackOnAReplicaThatIsOlderThanItsLimitsSay) {
  OlderReplica service(server->address());
  std::string address;
  const auto older = Serve(service, address);
  EXPECT_THAT(Values(Client(address).Run(Multiple(From(1, {1}), 2)).steps.at(1)["sum"]),
              ElementsAre(3));
}

RpcError ErrorFrom(const std::string& address, const v1::ComputeRequest& request = {}) {
  const ClientOptions options{.timeout = 30s};
  detail::Stub stub(detail::MakeChannel(address, options, detail::Reach::kAllHealthy));
  return ErrorOf([&] { detail::Scope(options).Ask(stub, &detail::Stub::Compute, request); });
}

// It takes calls and never answers, as if each were long.
class BusyReplica : public OlderReplica {
 public:
  using OlderReplica::OlderReplica;

  grpc::Status ComputeMany(
      grpc::ServerContext*,
      grpc::ServerReaderWriter<v1::ComputeManyResponse, v1::ComputeManyRequest>* stream) override {
    for (v1::ComputeManyRequest message; stream->Read(&message);)
      calls.release(message.calls_size());
    return grpc::Status::OK;
  }

  std::counting_semaphore<> calls{0};
};

TEST_F(CallPath, ASmallCallIsNotHeldBackByOthersThatHaveNoAnswer) {
  BusyReplica service(server->address());
  std::string address;
  const auto replica = Serve(service, address);
  const Client crowd(address, {.connections = 1});
  std::vector<Pending> pending;
  for (int call = 0; call < 6; ++call) {
    pending.push_back(crowd.Start(op::Inv(From(1, {1, 1}))));
    EXPECT_TRUE(service.calls.try_acquire_for(60s));
  }
  for (Pending& each : pending) each.Cancel();
}

TEST(TextOfGrpc, ForAnOversizedMessage) {
  v1::ComputeRequest request;
  request.mutable_inv()->mutable_a()->set_data(std::string(100000, 'x'));
  const RpcError error = ErrorFrom(test::Server().address(), request);
  EXPECT_TRUE(detail::IsOversizedMessage(error) && !detail::IsTurnedAway(error)) << error.what();
}

TEST(TextOfGrpc, ForAServerThatHangsUp) {
  for (const bool reads : {true, false}) {  // With bytes left unread, the connection is reset.
    const std::string path = NewSocketPath();
    EXPECT_FALSE(detail::IsTurnedAway(ErrorFrom("unix:" + path)));
    const Descriptor listener(socket(AF_UNIX, SOCK_STREAM, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof(address.sun_path) - 1);
    ASSERT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
    ASSERT_EQ(listen(listener.get(), 8), 0);
    const std::jthread host([&] {
      while (const Descriptor caller{accept(listener.get(), nullptr, nullptr)}) {
        std::array<char, 4096> bytes{};
        recv(caller.get(), bytes.data(), reads ? bytes.size() : 1, 0);
      }
    });
    const RpcError error = ErrorFrom("unix:" + path);
    shutdown(listener.get(), SHUT_RDWR);
    std::filesystem::remove(path);
    EXPECT_TRUE(detail::IsTurnedAway(error)) << error.what();
  }
}

TEST(TextOfGrpc, ForAHealthWatchThatIsEnded) {
  namespace health = grpc::health::v1;
  class Full : public health::Health::Service {
    grpc::Status Watch(grpc::ServerContext*, const health::HealthCheckRequest*,
                       grpc::ServerWriter<health::HealthCheckResponse>*) override {
      return {grpc::RESOURCE_EXHAUSTED, "full"};
    }
  } service;
  std::string address;
  const auto server = Serve(service, address);
  const RpcError error = ErrorFrom(address);
  EXPECT_TRUE(detail::IsTurnedAway(error)) << error.what();
}

}  // namespace
}  // namespace linalgd
