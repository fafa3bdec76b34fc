// Serves one page over HTTP, from one thread that waits for no client. prometheus-cpp's own server
// gives each connection one of a few threads, so a few silent ones keep all scrapes out.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "base/clock.h"
#include "server/sockets/port.h"

namespace linalgd {

class PageServer {
 public:
  struct Page {
    std::string path;
    std::string content_type;
    std::function<std::string()> render;
  };

  // Throws std::system_error.
  PageServer(std::unique_ptr<Port> port, Page page);
  ~PageServer();

 private:
  struct Visit {
    Descriptor socket;
    Time deadline;
    std::string request;
    std::string unsent;  // Of the reply. Empty until the request is whole.
  };

  void Take(Descriptor socket);
  void Loop(const std::stop_token& stop);
  // Returns whether the visit goes on.
  bool Attend(Visit& visit) const;
  std::string Answer(std::string_view request) const;

  const Page page_;
  const Descriptor wake_;
  std::mutex mutex_;  // Guards the next.
  std::list<Visit> arrivals_;
  std::jthread thread_;
  std::unique_ptr<Port> port_;
};

}  // namespace linalgd
