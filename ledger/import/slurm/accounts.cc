#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/import/cluster_files.h"
#include "ledger/import/reading.h"
#include "ledger/import/slurm/sacct_fields.h"

namespace fairledger {
namespace {

using Json = nlohmann::json;

constexpr std::string_view accounts_advice =
    "make it with: sacctmgr -P show assoc format=Cluster,Account,User,ParentName,Share,GrpTRES";
constexpr std::string_view root = "root";

bool is_accounts_header(const std::vector<std::string>& names) {
  return std::ranges::count(names, "account") != 0 && std::ranges::count(names, "user") != 0;
}

class AccountTree {
 public:
  struct Row {
    std::string_view account;
    std::string_view user;
    std::string_view parent;
    std::string_view share;
    std::string_view limit;
  };

  void add(const Row& row) {
    check_imported_name("account", row.account);
    Json& settings = settings_[std::string(row.account)];
    if (!row.user.empty()) {
      check_imported_name("user", row.user);
      settings["users"][std::string(row.user)]["weight"] = weight(row.share);
      if (!row.limit.empty()) {
        findings_.note("GrpTRES of users is not applied: only roles have limits.");
      }
      return;
    }
    if (parents_.try_emplace(std::string(row.account), row.parent).first->second != row.parent) {
      refuse("account {} has two parents; list one cluster's accounts, with cluster=NAME", quote(row.account));
    }
    settings["weight"] = weight(row.share);
    std::string limit;
    for (const auto& [name, amount] : sacct::parse_tres(row.limit, /*exact=*/false)) {
      limit += fmt::format("{}{}:{}", limit.empty() ? "" : ";", name.text(), to_text(amount));
    }
    if (!limit.empty() && row.account != root) {
      settings["limit"] = limit;
    }
  }

  Accounts finish() const {
    Accounts accounts{.notes = findings_.notes};
    Json roles = Json::object();
    for (const auto& [account, settings] : settings_) {
      if (account != root) {
        roles[std::string(accounts.roles.emplace_back(path_of(account)).text())] = settings;
      }
    }
    accounts.policy = PolicyDocument::parse(Json{{"roles", roles}}.dump());
    return accounts;
  }

 private:
  Json weight(std::string_view share) {
    if (share.empty()) {
      return 1;
    }
    // sacctmgr prints Share=parent as the largest 32-bit number in some versions.
    if (lowercase(share) == "parent" || share == "2147483647") {
      findings_.note("Share=parent is read as a weight of 1.");
      return 1;
    }
    const std::int64_t count = sacct::parse_count("Share", share);
    if (count == 0) {
      findings_.note("Share=0 is read as the least weight, 0.000001.");
      return "0.000001";
    }
    return count;
  }

  RoleId path_of(const std::string& account) const {
    std::string path = account;
    int depth = 0;
    for (auto above = parents_.find(account);
         above != parents_.end() && !above->second.empty() && above->second != root;
         above = parents_.find(above->second)) {
      if (++depth >= max_role_depth) {
        refuse("account {} lies within itself, or more than {} deep", quote(account), max_role_depth);
      }
      path.insert(0, above->second + "/");
    }
    return Reading::role(path);
  }

  std::map<std::string, std::string> parents_;
  std::map<std::string, Json> settings_;
  Findings findings_;
};

}  // namespace

Accounts read_accounts(const std::string& path) {
  Input input(path);
  if (!Table::has_header(input.peek(), is_accounts_header)) {
    refuse("{}: there is no header with Account and User; {}", input.path(), accounts_advice);
  }
  Table table(input, is_accounts_header);
  const std::array columns{table.find({"account"}), table.find({"user"}), table.find({"parentname", "parname"}),
                           table.find({"share", "fairshare", "shares"}), table.find({"grptres"})};
  if (!columns[2]) {
    refuse("{}: there is no ParentName column, so the accounts cannot be nested; {}", input.place(), accounts_advice);
  }
  AccountTree tree;
  while (const Table::Fields* const row = table.next_row()) {
    within(input.place(), [&] {
      table.check_width(*row);
      const auto cell = [&](std::size_t index) {
        const std::optional<std::size_t>& column = columns.at(index);
        return column ? (*row)[*column] : std::string_view();
      };
      tree.add({cell(0), cell(1), cell(2), cell(3), cell(4)});
    });
  }
  return within(input.path(), [&] { return tree.finish(); });
}

}  // namespace fairledger
