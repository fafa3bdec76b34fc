#include "server/auth/tenant_file.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <functional>
#include <map>
#include <regex>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "base/units.h"
#include "server/config.h"
#include "server/observe/tenant_series.h"

namespace linalgd {
namespace {

constexpr size_t kMostTenants = 1024;
constexpr size_t kLongestName = 63;
constexpr double kMostWeight = 1000;

class TenantParser {
 public:
  TenantParser(std::string path, bool has_client_ca)
      : path_(std::move(path)), has_client_ca_(has_client_ca) {}

  std::vector<TenantEntry> Parse(const std::string& text) {
    const YAML::Node tenants = FindTenants(text);
    std::vector<TenantEntry> entries;
    for (const auto& item : tenants) {
      mark_ = item.first.Mark();
      if (entries.size() == kMostTenants) Refuse("there are more than ", kMostTenants, " tenants");
      entries.push_back(ParseTenant(item.first.Scalar(), item.second));
    }
    return entries;
  }

 private:
  YAML::Node FindTenants(const std::string& text) {
    std::vector<YAML::Node> documents;
    try {
      documents = YAML::LoadAll(text);
    } catch (const YAML::Exception& error) {
      mark_ = error.mark;
      Refuse("this is not valid YAML: ", error.msg.substr(0, error.msg.find(':')));
    }
    if (documents.size() > 1) {
      mark_ = documents[1].Mark();
      Refuse("a second document begins here; expected one");
    }
    const auto refuse = [&] {
      Refuse("expected only `tenants:`, with a name and its settings for each, or `{}` for none");
    };
    if (documents.empty() || !documents[0].IsMap() || documents[0].size() == 0) refuse();
    bool seen = false;
    for (const auto& item : documents[0]) {
      mark_ = item.first.Mark();
      if (item.first.Scalar() != "tenants" || !item.second.IsMap() || std::exchange(seen, true))
        refuse();
    }
    return documents[0]["tenants"];
  }

  TenantEntry ParseTenant(const std::string& name, const YAML::Node& settings) {
    static const std::regex kName("[a-z0-9][a-z0-9_.-]*");
    if (name.size() > kLongestName || !std::regex_match(name, kName) || name == kUnnamed) {
      Refuse("a tenant's name has 1 to ", kLongestName, " of a-z, 0-9, `_`, `.` and `-`, starts ",
             "with a letter or a digit, and is not `", kUnnamed, '`');
    }
    if (!names_.insert(name).second) Refuse("the tenant ", name, " is there twice");
    if (!settings.IsMap())
      Refuse("expected a tenant's settings, such as `tokens:`, under its name");
    const YAML::Mark start = mark_;
    TenantEntry entry{.name = name};
    std::set<std::string> given;
    for (const auto& item : settings) {
      mark_ = item.first.Mark();
      const std::string& setting = item.first.Scalar();
      Set(entry, setting, item.second);
      if (!given.insert(setting).second) Refuse(name, " has `", setting, "` twice");
    }
    mark_ = start;
    if (entry.tokens.empty() && entry.certificates.empty()) {
      Refuse(name, " has neither `tokens` nor `certificates`");
    }
    if (entry.host_memory == kNoLimit) return entry;
    if (entry.resident_memory == kNoLimit) entry.resident_memory = entry.host_memory / 2;
    if (entry.resident_memory >= entry.host_memory) {
      Refuse("the `resident_memory` of ", name, " must be less than its `host_memory`");
    }
    return entry;
  }

  void Set(TenantEntry& entry, const std::string& setting, const YAML::Node& value) {
    subject_ = Cat("the `", setting, "` of ", entry.name);
    if (setting == "tokens") {
      entry.tokens = List(value, entry.name, token_owners_);
    } else if (setting == "certificates") {
      if (!has_client_ca_) Refuse(subject_, " need --tls-client-ca");
      entry.certificates = List(value, entry.name, certificate_owners_);
    } else if (setting == "weight") {
      entry.weight = Number(value, 1 / kMostWeight, kMostWeight);
    } else if (setting == "max_calls") {
      entry.max_calls = Number<int64_t>(value, 1, 1 << 30);
    } else if (setting == "max_handles") {
      entry.max_handles = Number<int64_t>(value, 0, 1 << 30);
    } else if (setting == "host_memory") {
      entry.host_memory = Size(value, Limits::kLeastSize);
    } else if (setting == "resident_memory") {
      entry.resident_memory = Size(value, 0);
    } else if (setting == "device_memory") {
      entry.device_memory = Size(value, 0);
    } else {
      Refuse(entry.name, " has an unknown setting; expected tokens, certificates, weight, ",
             "max_calls, host_memory, resident_memory, device_memory or max_handles");
    }
  }

  // `owners` has the tenants of the items so far.
  std::vector<std::string> List(const YAML::Node& list, const std::string& tenant,
                                std::map<std::string, std::string>& owners) {
    if (!list.IsSequence()) Refuse(subject_, " must be a list, as in [one, two]");
    std::vector<std::string> items;
    for (const YAML::Node& item : list) {
      if (item.IsScalar()) mark_ = item.Mark();
      const std::string& text = item.Scalar();
      if (text.empty() || Trim(text) != text) {
        Refuse("each of ", subject_, " must be text, without blanks around it");
      }
      const std::string& owner = owners.emplace(text, tenant).first->second;
      if (owner != tenant) Refuse("one of ", subject_, " belongs to ", owner, " too");
      items.push_back(text);
    }
    return items;
  }

  template <class T>
  T Number(const YAML::Node& value, T least, T most) const {
    T number{};
    if (YAML::convert<T>::decode(value, number) && number >= least && number <= most) return number;
    Refuse(subject_, " must be a ", std::is_integral_v<T> ? "whole " : "", "number from ", least,
           " to ", most);
  }

  int64_t Size(const YAML::Node& value, int64_t least) const {
    int64_t bytes = 0;
    try {
      bytes = ParseSize(value.Scalar());
    } catch (const std::invalid_argument&) {
      Refuse(subject_, " must be a size, such as 512MiB");
    }
    if (bytes < least) Refuse(subject_, " must be at least ", FormatBytes(least));
    return bytes;
  }

  template <class... Parts>
  [[noreturn]] void Refuse(const Parts&... cause) const {
    throw std::runtime_error(Cat(path_, ':', std::max(mark_.line, 0) + 1, ": ", cause...));
  }

  const std::string path_;
  const bool has_client_ca_;
  YAML::Mark mark_;      // Of what is being read.
  std::string subject_;  // The setting that is, in words.
  std::set<std::string> names_;
  std::map<std::string, std::string> token_owners_;
  std::map<std::string, std::string> certificate_owners_;
};

}  // namespace

std::vector<TenantEntry> ParseTenants(const std::string& text, const std::string& path,
                                      bool has_client_ca) {
  return TenantParser(path, has_client_ca).Parse(text);
}

}  // namespace linalgd
