#pragma once

#include <grpcpp/support/client_interceptor.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>

namespace linalgd::test {

// Counts what this process sends through gRPC.
class Traffic : private grpc::experimental::ClientInterceptorFactoryInterface {
 public:
  // The counts start again from 0.
  static Traffic& Watch() {
    static auto* const traffic = new Traffic();
    const std::scoped_lock lock(traffic->mutex_);
    traffic->rpcs_.clear();
    traffic->messages = traffic->bytes = 0;
    return *traffic;
  }

  int Rpcs(const std::string& method) {
    const std::scoped_lock lock(mutex_);
    return rpcs_["/linalgd.v1.LinearAlgebraService/" + method];
  }

  std::atomic<int64_t> messages = 0;
  std::atomic<int64_t> bytes = 0;

 private:
  class Counter : public grpc::experimental::Interceptor {
   public:
    explicit Counter(Traffic& traffic) : traffic_(traffic) {}

    void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              grpc::experimental::InterceptionHookPoints::PRE_SEND_MESSAGE)) {
        ++traffic_.messages;
        traffic_.bytes += batch->GetSerializedSendMessage()->Length();
      }
      batch->Proceed();
    }

   private:
    Traffic& traffic_;
  };

  Traffic() { grpc::experimental::RegisterGlobalClientInterceptorFactory(this); }

  grpc::experimental::Interceptor* CreateClientInterceptor(
      grpc::experimental::ClientRpcInfo* info) override {
    const std::scoped_lock lock(mutex_);
    ++rpcs_[info->method()];
    return new Counter(*this);
  }

  std::mutex mutex_;
  std::map<std::string, int> rpcs_;
};

}  // namespace linalgd::test
