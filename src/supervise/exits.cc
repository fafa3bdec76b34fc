#include "supervise/exits.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "base/text.h"

namespace linalgd {

bool CameFromOutside(const Exit& exit) {
  constexpr std::array kEarned = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  return exit.signal != 0 && std::ranges::find(kEarned, exit.signal) == kEarned.end();
}

std::string Describe(const Exit& exit) {
  const std::string& said = exit.last_output;
  if (const size_t at = said.find("error while loading shared libraries");
      at != std::string::npos) {
    return Cat("a library is missing (", said.substr(at), "). Install it, or add its folder to ",
               "LD_LIBRARY_PATH; the CUDA worker needs cuBLAS and cuSOLVER of CUDA 13");
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's buffer is per thread.
  const char* signal = strsignal(exit.signal);
  const std::string how = exit.signal != 0 ? Cat("signal ", exit.signal, " (", signal, ')')
                                           : Cat("exit status ", exit.code);
  return said.empty() ? how : Cat(said, " (", how, ')');
}

}  // namespace linalgd
