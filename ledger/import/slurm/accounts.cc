// Slurm's associations, and the roles that follow from them.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "allocator/site/spelling/keys.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/input/reading.h"
#include "ledger/import/slurm/site_tables.h"

namespace fairledger {
namespace {

using Json = nlohmann::json;

constexpr std::string_view accounts_advice =
    "make it with: sacctmgr -P show assoc format=Cluster,Account,User,ParentName,Partition,Share,GrpTRES";
constexpr const char* root_account = "root";

RoleId path_of(const Json& accounts, const std::string& account) {
  std::string path = account;
  std::string above = accounts.at(account).value("Parent", root_account);
  for (int depth = 1; above != root_account; ++depth) {
    if (depth >= max_role_depth) {
      refuse("account {} lies within itself, or more than {} deep", quote(account), max_role_depth);
    }
    path.insert(0, above + "/");
    above = accounts.contains(above) ? accounts[above].value("Parent", root_account) : root_account;
  }
  return Reading::role(path);
}

// A user may have associations only for single partitions.
std::string share_of(const Json& association) {
  const bool by_partition = !association.contains("Share") && !association.value("partition", Json()).empty();
  return (by_partition ? association["partition"].front() : association).value("Share", "1");
}

// The shares of an account's children, where Share=parent hands a child's place on to its own.
std::int64_t shares_below(const Json& accounts, const std::string& account) {
  std::int64_t sum = 0;
  for (const auto& [name, child] : accounts.items()) {
    if (child.value("Parent", root_account) == account) {
      sum += share_of(child) == "parent" ? shares_below(accounts, name) : std::stoll(share_of(child));
    }
  }
  return sum;
}

Json weight_for(std::int64_t share) { return share == 0 ? Json("0.000001") : Json(share); }

Json role_of(const Json& accounts, const std::string& name) {
  const Json& account = accounts[name];
  Json role;
  if (share_of(account) == "parent") {
    role["weight"] = std::max<std::int64_t>(shares_below(accounts, name), 1);
    role["flatten"] = true;
  } else {
    role["weight"] = weight_for(std::stoll(share_of(account)));
  }
  std::vector<std::string> limits;
  for (const auto& [kind, amount] : slurm::parse_tres_limits(account.value("GrpTRES", ""))) {
    if (is_shared_out(kind)) {
      limits.push_back(fmt::format("{}:{}", kind.text(), to_text(amount)));
    }
  }
  if (!limits.empty()) {
    role["limit"] = fmt::to_string(fmt::join(limits, ";"));
  }
  const Json users = account.value("user", Json::object());
  for (const auto& [user, association] : users.items()) {
    const std::string share = share_of(association);
    role["users"][user]["weight"] = weight_for(share == "parent" ? 1 : std::stoll(share));
  }
  return role;
}

// The associations of one cluster, row by row.
class AssociationTable {
 public:
  explicit AssociationTable(const Table& table)
      : account_(*table.find({"account"})),
        user_(*table.find({"user"})),
        parent_(*table.find({"parentname", "parname"})),
        partition_(table.find({"partition"})) {
    for (std::size_t column = 0; column < table.names().size(); ++column) {
      if (const slurm::Key* const key = slurm::find_key(slurm::Scope::association, table.names()[column]);
          key != nullptr && column != parent_) {
        keys_.emplace_back(column, key);
      }
    }
  }

  void add(const Table::Fields& row, Findings& findings) {
    Site::Place place{"account", account_named("account", row[account_])};
    const std::string parent =
        row[user_].empty() && !row[parent_].empty() ? account_named("ParentName", row[parent_]) : "";
    if (!row[user_].empty()) {
      place.insert(place.end(), {"user", first_spelling("user", row[user_])});
      if (partition_ && !row[*partition_].empty()) {
        place.insert(place.end(), {"partition", std::string(imported<Name>("partition", row[*partition_]).text())});
      }
    }
    Json* association = &accounts_;
    std::for_each(place.begin() + 1, place.end(),
                  [&](const std::string& name) { association = &table_in(*association, name); });
    if (!parent.empty()) {
      if (association->value("Parent", parent) != parent) {
        refuse("account {} has two parents; list one cluster's accounts, with cluster=NAME", quote(row[account_]));
      }
      (*association)["Parent"] = parent;
    }
    for (const auto& [column, key] : keys_) {
      const auto read = [&, column = column, key = key] {
        add_value(*association, *key, row[column], !row[user_].empty());
      };
      if (!row[column].empty() && !findings.read_or_set_aside({SetAside::Kind::account, place[1]}, read)) {
        Site::Place unread = place;
        unread.emplace_back(key->name);
        findings.site.unread.insert(std::move(unread));
      }
    }
  }

  Accounts finish(const std::string& cluster) const {
    Accounts accounts{
        .notes = findings_.notes, .associations = PolicyDocument::parse(accounts_.dump()), .cluster = cluster};
    for (const auto& [name, account] : accounts_.items()) {
      if (name != root_account) {
        accounts.roles.push_back(path_of(accounts_, name));
      }
    }
    accounts.policy = roles_from(accounts.associations);
    for (const auto& [lower, name] : spellings_) {
      if (name != lower) {
        accounts.capitalised.emplace_back(name);
      }
    }
    accounts.columns = {"Parent"};
    for (const auto& [column, key] : keys_) {
      accounts.columns.emplace_back(key->name);
    }
    return accounts;
  }

 private:
  static Json& table_in(Json& tables, std::string_view name) {
    return *tables.emplace(std::string(name), Json::object()).first;
  }

  // Slurm takes a name in any letter case.
  std::string first_spelling(std::string_view what, std::string_view name) {
    check_imported_name(what, name);
    return spellings_.try_emplace(lowercase(name), name).first->second;
  }

  std::string account_named(std::string_view what, std::string_view name) {
    std::string account = first_spelling(what, name);
    check_role(account);
    if (account.find('/') != std::string::npos) {
      refuse("{} {} has a slash", what, quote(name));
    }
    return account;
  }

  void add_value(Json& association, const slurm::Key& key, std::string_view text, bool is_users) {
    const std::string value = within(key.name, [&] { return slurm::canonical_value(key, text); });
    if (!value.empty() && value != key.usual) {
      check_imported_list(key.name, value);
      association[std::string(key.name)] = value;
      note_reading(key.name, value, is_users);
    }
  }

  void note_reading(std::string_view key, const std::string& value, bool is_users) {
    if (key == "Share" && value == "0") {
      findings_.note(general_note("setting_read_as", "Share=0 is read as the least weight, 0.000001."));
    } else if (key == "Share" && value == "parent" && is_users) {
      findings_.note(
          general_note("setting_read_as", "A user's Share=parent is read as a weight of 1 within the account."));
    } else if (key == "GrpTRES" && is_users) {
      findings_.note(general_note(
          "setting_read_as",
          "GrpTRES of users is recorded, and does not bound their fair shares: only roles have such limits."));
    }
  }

  std::size_t account_;
  std::size_t user_;
  std::size_t parent_;
  std::optional<std::size_t> partition_;
  std::vector<std::pair<std::size_t, const slurm::Key*>> keys_;
  Json accounts_ = Json::object();
  std::map<std::string, std::string> spellings_{{root_account, root_account}};  // by their small letters
  Findings findings_;
};

}  // namespace

PolicyDocument roles_from(const PolicyDocument& associations) {
  const Json accounts = Json::parse(associations.json());
  Json roles = Json::object();
  for (const auto& [name, account] : accounts.items()) {
    if (name != root_account) {
      const RoleId path = path_of(accounts, name);  // first, since it refuses a loop
      roles[std::string(path.text())] = role_of(accounts, name);
    }
  }
  return PolicyDocument::parse(Json{{"roles", roles}}.dump());
}

const Accounts& Accounts::of_cluster(const std::string& name) const {
  if (of_other_clusters.empty() && (cluster.empty() || name.empty())) {
    return *this;
  }
  const auto other = std::ranges::find(of_other_clusters, name, &Accounts::cluster);
  if (!name.empty() && (name == cluster || other != of_other_clusters.end())) {
    return name == cluster ? *this : *other;
  }
  std::vector<std::string> names{quote(cluster)};
  std::ranges::transform(of_other_clusters, std::back_inserter(names),
                         [](const Accounts& each) { return quote(each.cluster); });
  if (name.empty()) {
    refuse("the accounts are of clusters {}, and nothing says which this is; name it with --cluster",
           fmt::join(names, " and "));
  }
  refuse("the accounts are of cluster {}, and the ledger is of {}", fmt::join(names, " and "), quote(name));
}

bool slurm::is_accounts_header(const std::vector<std::string>& names) {
  return std::ranges::count(names, "account") != 0 && std::ranges::count(names, "user") != 0;
}

Accounts slurm::read_accounts_from(Input& input, Findings& findings) {
  if (!Table::has_header(input.peek(), is_accounts_header)) {
    refuse("{}: there is no header with Account and User; {}", input.path(), accounts_advice);
  }
  Table table(input, is_accounts_header);
  if (!table.find({"parentname", "parname"})) {
    refuse("{}: there is no ParentName column, so the accounts cannot be nested; {}", input.place(), accounts_advice);
  }
  const std::optional<std::size_t> cluster = table.find({"cluster"});
  const std::size_t account = table.find({"account"}).value();
  std::map<std::string, AssociationTable> by_cluster;
  while (const Table::Fields* const row = table.next_row()) {
    const auto read = [&] {
      table.check_width(*row);
      by_cluster.try_emplace(cluster ? lowercase((*row)[*cluster]) : "", table).first->second.add(*row, findings);
    };
    const std::string name(account < row->size() ? (*row)[account] : "");
    if (!within(input.place(), [&] { return findings.read_or_set_aside({SetAside::Kind::account, name}, read); })) {
      findings.site.unread.insert({"account", name});
    }
  }
  if (by_cluster.empty()) {
    refuse("{}: there are no associations; {}", input.path(), accounts_advice);
  }
  return within(input.path(), [&] {
    Accounts accounts = by_cluster.begin()->second.finish(by_cluster.begin()->first);
    for (auto other = std::next(by_cluster.begin()); other != by_cluster.end(); ++other) {
      accounts.of_other_clusters.push_back(other->second.finish(other->first));
    }
    return accounts;
  });
}

Accounts read_accounts(const std::string& path) {
  Input input(path);
  Findings findings;
  return slurm::read_accounts_from(input, findings);
}

}  // namespace fairledger
