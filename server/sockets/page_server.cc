#include "server/sockets/page_server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <vector>

#include "base/text.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// One more ends the oldest, so those that stay silent cannot keep a new one out.
constexpr size_t kMostVisits = 64;
constexpr Duration kVisitTimeout = 30s;
constexpr size_t kLargestRequest = size_t{16} << 10;
constexpr int kVisitPollMilliseconds = 1000;

std::string Head(std::string_view status, std::string_view content_type, size_t length) {
  return Cat("HTTP/1.1 ", status, "\r\nContent-Type: ", content_type,
             "\r\nContent-Length: ", length, "\r\nConnection: close\r\n\r\n");
}

}  // namespace

PageServer::PageServer(std::unique_ptr<Port> port, Page page)
    : page_(std::move(page)),
      wake_(CheckSystem(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      thread_(std::bind_front(&PageServer::Loop, this)),
      port_(std::move(port)) {
  port_->Accept(std::bind_front(&PageServer::Take, this));
}

PageServer::~PageServer() {
  thread_.request_stop();
  eventfd_write(wake_.get(), 1);
}

void PageServer::Take(Descriptor socket) {
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back({std::move(socket), Now() + kVisitTimeout});
  if (arrivals_.size() > kMostVisits) arrivals_.pop_front();
  eventfd_write(wake_.get(), 1);
}

void PageServer::Loop(const std::stop_token& stop) {
  std::list<Visit> visits;
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched = {{wake_.get(), POLLIN, 0}};
    for (const Visit& visit : visits) {
      watched.push_back(
          {visit.socket.get(), visit.unsent.empty() ? short{POLLIN} : short{POLLOUT}, 0});
    }
    poll(watched.data(), watched.size(), kVisitPollMilliseconds);

    auto polled = watched.begin();
    for (auto visit = visits.begin(); visit != visits.end();) {
      const bool goes_on = ((++polled)->revents == 0 || Attend(*visit)) && Now() < visit->deadline;
      visit = goes_on ? std::next(visit) : visits.erase(visit);
    }
    eventfd_t wakes = 0;
    eventfd_read(wake_.get(), &wakes);
    const std::scoped_lock lock(mutex_);
    visits.splice(visits.end(), arrivals_);
    while (visits.size() > kMostVisits) visits.pop_front();
  }
}

bool PageServer::Attend(Visit& visit) const {
  if (visit.unsent.empty()) {
    std::array<char, 4096> bytes{};
    const ssize_t count = recv(visit.socket.get(), bytes.data(), bytes.size(), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN;
    visit.request.append(bytes.data(), count);
    if (visit.request.find("\n\r\n") == std::string::npos &&
        visit.request.find("\n\n") == std::string::npos) {
      return visit.request.size() < kLargestRequest;
    }
    visit.unsent = Answer(visit.request);
  }
  const ssize_t count =
      send(visit.socket.get(), visit.unsent.data(), visit.unsent.size(), MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN;
  return !visit.unsent.erase(0, count).empty();
}

std::string PageServer::Answer(std::string_view request) const {
  const std::vector<std::string> words = Split(request.substr(0, request.find('\n')), ' ');
  if (words.size() != 3) return Head("400 Bad Request", "text/plain", 0);
  if (words[0] != "GET" && words[0] != "HEAD") return Head("501 Not Implemented", "text/plain", 0);
  const std::string path = words[1].substr(0, words[1].find('?'));
  if (path != page_.path && path != page_.path + '/') return Head("404 Not Found", "text/plain", 0);
  try {
    const std::string body = page_.render();
    return Head("200 OK", page_.content_type, body.size()) + (words[0] == "GET" ? body : "");
  } catch (const std::bad_alloc&) {
    return Head("503 Service Unavailable", "text/plain", 0);
  }
}

}  // namespace linalgd
