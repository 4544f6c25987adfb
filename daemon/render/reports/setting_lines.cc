#include "daemon/render/reports/setting_lines.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "daemon/render/formats/view.h"
#include "daemon/render/reports/kueue_line.h"
#include "ledger/import/settings/settings.h"

namespace fairledger::render {
namespace {

// `path` is what follows "slurm".
std::string slurm_line(const std::vector<std::string>& path, std::string_view value) {
  const std::string table = path.size() > 1 ? lowercase(path.front()) : "";
  const bool is_sacctmgrs = table == "qos" || table == "account";
  const std::string setting = fmt::format("{}={}", path.back(), value == "null" && is_sacctmgrs ? "-1" : value);
  if (is_sacctmgrs) {
    std::string whose = path.size() > 4
                            ? fmt::format("user where name={} account={}", shell_word(path[3]), shell_word(path[1]))
                            : fmt::format("{} where name={}", table, shell_word(path[1]));
    whose += path.size() > 6 ? " partition=" + shell_word(path[5]) : "";
    return fmt::format("sacctmgr modify {} set {}", whose, shell_word(setting));
  }
  std::string place = "in slurm.conf";
  if (table == "partition" || table == "node") {
    place += fmt::format(", on the line of {}Name={}", table == "node" ? "Node" : "Partition", path[1]);
  } else if (!table.empty()) {
    place += ", within " + path.front();
  }
  return value == "null" ? fmt::format("# take out {} {}", path.back(), place)
                         : fmt::format("{}  # {}", setting, place);
}

std::string toml_key(const std::string& name) {
  const bool is_bare =
      std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
  return is_bare ? name : nlohmann::json(name).dump();
}

}  // namespace

std::string line_for_setting(std::string_view key, std::string_view value, const PolicyDocument& policy,
                             bool is_slurms) {
  const nlohmann::json patch = nlohmann::json::parse(parse_setting(fmt::format("{}={}", key, value)).json());
  std::vector<std::string> path;
  const nlohmann::json* leaf = &patch;
  for (; leaf->is_object() && !leaf->empty(); leaf = &leaf->front()) {
    path.push_back(leaf->begin().key());
  }
  if (lowercase(path.front()) == "kueue" && path.size() > 1) {
    return kueue_line({path.begin() + 1, path.end()}, value, policy);
  }
  if (is_slurms && lowercase(path.front()) == "slurm" && path.size() > 1) {
    return slurm_line({path.begin() + 1, path.end()}, value);
  }
  if (is_slurms && path.front() == "roles" && path.back() == "weight") {
    const std::string account(own_name_of(path[1]));
    return slurm_line(path.size() == 3 ? std::vector<std::string>{"account", account, "Fairshare"}
                                       : std::vector<std::string>{"account", account, "user", path[3], "Fairshare"},
                      value);
  }
  std::ranges::transform(path, path.begin(), toml_key);
  return leaf->is_null() ? fmt::format("# take {} out of the policy", fmt::join(path, "."))
                         : fmt::format("{} = {}  # in the policy", fmt::join(path, "."), leaf->dump());
}

}  // namespace fairledger::render
