// Reads the policy's `slurm` into Rules.
#include <nlohmann/json.hpp>

#include "allocator/role_path.h"
#include "allocator/site/rules/rules.h"
#include "allocator/site/spelling/keys.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"

namespace fairledger::site {
namespace {

using namespace slurm;
using Json = nlohmann::json;
using Measure = Limit::Measure;
using Per = Limit::Per;

// One table of the policy, with its values in their one spelling.
class Section {
 public:
  Section(const Json& table, Scope scope, std::string path) : table_(table), scope_(scope), path_(std::move(path)) {
    if (!table.is_object()) {
      refuse("policy key {}: expected a table", path_);
    }
    for (const auto& [name, value] : table.items()) {
      if (scope_below(scope, name)) {
        continue;
      }
      const Key& key = known_key(scope, name, path_);
      const std::string text = within(fmt::format("policy key {}.{}", path_, key.name), [&, &value = value] {
        if (value.is_structured()) {
          refuse("expected text or a number");
        }
        return canonical_value(key, value.is_string() ? value.get<std::string>() : value.dump());
      });
      if (!values_.emplace(key.name, text).second) {
        refuse("policy key {}.{} is given in two spellings", path_, key.name);
      }
    }
  }

  bool has(std::string_view key) const { return values_.contains(key) && !values_.at(key).empty(); }
  std::string text(std::string_view key) const {
    return has(key) ? values_.at(key) : std::string(usual_value(scope_, key));
  }
  bool is_yes(std::string_view key) const { return text(key) == "yes"; }
  std::optional<std::int64_t> number(std::string_view key) const {
    return text(key).empty() ? std::nullopt : std::optional<std::int64_t>(std::stoll(text(key)));
  }
  std::optional<Duration> length(std::string_view key) const {
    return text(key).empty() ? std::nullopt : std::optional(parse_time(text(key)));
  }
  Words list(std::string_view key) const {
    const std::string all = text(key);
    const std::vector<std::string_view> parts = split(all, ",");
    return all == "all" ? Words() : Words(parts.begin(), parts.end());
  }
  template <class Parse>
  auto parsed(std::string_view key, Parse parse) const {
    return within(fmt::format("policy key {}.{}", path_, key), [&] { return parse(list(key)); });
  }

  template <class Visit>
  void for_each(const std::string& name, Visit visit) const {
    const auto tables = table_.find(name);
    if (tables == table_.end()) {
      return;
    }
    if (!tables->is_object()) {
      refuse("policy key {}.{}: expected a table", path_, name);
    }
    for (const auto& [entry, table] : tables->items()) {
      check_name(fmt::format("a name under {}.{}", path_, name), entry);
      visit(entry, Section(table, scope_below(scope_, name).value(), fmt::format("{}.{}.{}", path_, name, entry)));
    }
  }

 private:
  const Json& table_;
  Scope scope_;
  std::string path_;
  std::map<std::string_view, std::string> values_;
};

// "cpu=1" or "mem=0.25g", which is for each GiB. Slurm reads only the first letter of a unit, and takes any sign.
KindWeights weights_in(const Words& entries) {
  KindWeights weights;
  for (const std::string_view entry : entries) {
    const std::size_t equals = entry.find('=');
    const std::string_view value = entry.substr(equals + 1);
    const std::size_t unit = value.find_first_of("kmgtp");
    const std::size_t power = unit == std::string_view::npos ? 0 : std::string_view("kmgtp").find(value[unit]) + 1;
    const std::optional<Int128> millionths = parse_decimal(value.substr(0, unit), 6);
    if (equals == std::string_view::npos || !millionths ||
        std::max(*millionths, -*millionths) > Int128{UINT32_MAX} << 20U) {
      refuse("{} is not NAME=WEIGHT, as in CPU=1,Mem=0.25G", quote(entry));
    }
    const Kind kind = kind_of_tres(entry.substr(0, equals));
    const bool is_in_mebibytes = power > 0 && (kind == Kind::mem() || kind.text().starts_with("bb/"));
    const int steps = std::min(static_cast<int>(power) - (is_in_mebibytes ? 2 : 0), 4);
    weights.emplace_back(kind, Fraction{static_cast<std::int64_t>(*millionths) << (steps < 0 ? 10 : 0),
                                        std::int64_t{1'000'000} << (10 * std::max(steps, 0))});
  }
  return weights;
}

// The number in "name=30".
std::optional<std::int64_t> option_in(const Words& options, const std::string& name) {
  const auto found = options.lower_bound(name + "=");
  if (found == options.end() || !found->starts_with(name + "=")) {
    return std::nullopt;
  }
  const std::optional<Int128> value = parse_decimal(found->substr(name.size() + 1), 0);
  if (!value || *value < -1 || *value > UINT32_MAX) {
    refuse("{} needs a whole number", quote(*found));
  }
  return static_cast<std::int64_t>(*value);
}

// As in Slurm, a value out of range leaves the default.
BackfillSettings backfill_in(const Words& options, bool has_maxima) {
  const auto value_of = [&](const std::string& name, std::int64_t usual, std::int64_t most = UINT32_MAX) {
    const std::int64_t value = option_in(options, name).value_or(0);
    return value > 0 && (value <= most || !has_maxima) ? value : usual;
  };
  constexpr std::int64_t month_in_minutes = std::int64_t{30} * 1440;
  return {.is_on = option_in(options, "bf_interval") != -1,
          .interval = std::chrono::seconds(value_of("bf_interval", 30, 10'800)),
          .window = std::chrono::minutes(value_of("bf_window", 1440, month_in_minutes)),
          .resolution = std::chrono::seconds(value_of("bf_resolution", 60, 3600)),
          .most_tested = value_of("bf_max_job_test", 500, 1'000'000),
          .most_plans_of_array = value_of("bf_max_job_array_resv", 20, 1000),
          .most_started = value_of("bf_max_job_start", 0, 10'000),
          .most_of_user = value_of("bf_max_job_user", 0),
          .most_of_partition = value_of("bf_max_job_part", 0),
          .most_plans_of_partition = value_of("bf_job_part_count_reserve", 0, 100'000),
          .least_age = std::chrono::seconds(value_of("bf_min_age_reserve", 0, month_in_minutes * 60)),
          .least_priority = value_of("bf_min_prio_reserve", 0)};
}

// "ansys:6", "ansys*6" or "ansys", which is one.
Ceiling licences_in(const Words& entries) {
  Ceiling licences;
  for (const std::string_view entry : entries) {
    const std::size_t mark = entry.find_first_of(":*");
    const Kind kind = kind_of_tres(fmt::format("license/{}", entry.substr(0, mark)));
    licences.lower_to(
        kind, mark == std::string_view::npos ? Amount::units(1) : parse_tres_amount(kind, entry.substr(mark + 1)));
  }
  return licences;
}

PrioritySettings::Reset reset_in(const std::string& word) {
  constexpr std::array<std::string_view, 6> words{"none", "daily", "weekly", "monthly", "quarterly", "yearly"};
  return static_cast<PrioritySettings::Reset>((std::ranges::find(words, word) - words.begin()) % std::ssize(words));
}

std::optional<PreemptMode> preempt_mode_in(const Section& section) {
  const Words modes = section.list("PreemptMode");
  if (modes.empty() || modes.contains("cluster")) {
    return std::nullopt;
  }
  if (modes.contains("requeue")) {
    return PreemptMode::requeue;
  }
  return modes.contains("cancel") ? PreemptMode::cancel : PreemptMode::off;
}

struct LimitKey {
  std::string_view key;
  Measure measure;
  Per per = Per::group;
};
constexpr auto limit_keys = std::to_array<LimitKey>({
    {"GrpJobs", Measure::jobs},
    {"GrpTRES", Measure::held},
    {"GrpTRESRunMins", Measure::minutes_left},
    {"MaxJobs", Measure::jobs, Per::user},
    {"MaxJobsPerAccount", Measure::jobs, Per::account},
    {"MaxJobsPerUser", Measure::jobs, Per::user},
    {"MaxTRESPerAccount", Measure::held, Per::account},
    {"MaxTRESPerUser", Measure::held, Per::user},
    {"MaxTRESRunMinsPerAccount", Measure::minutes_left, Per::account},
    {"MaxTRESRunMinsPerUser", Measure::minutes_left, Per::user},
    {"MaxTRESMinsPerJob", Measure::job_minutes},
    {"MaxTRESPerJob", Measure::job_most},
    {"MaxTRESPerNode", Measure::on_node},
    {"MaxWall", Measure::wall},
    {"MinTRESPerJob", Measure::job_least},
    {"GrpTRESMins", Measure::minutes_used},
    {"MaxJobsAccruePerUser", Measure::accruing, Per::user},
    {"MaxJobsAccrue", Measure::accruing, Per::user},
    {"MaxJobsAccruePerAccount", Measure::accruing, Per::account},
    {"GrpJobsAccrue", Measure::accruing},
});

std::vector<Limit> limits_in(const Section& section) {
  std::vector<Limit> limits;
  for (const auto& [key, measure, per] : limit_keys) {
    if (!section.has(key)) {
      continue;
    }
    if (measure == Measure::jobs || measure == Measure::accruing) {
      limits.push_back({key, measure, per, {}, Amount::units(section.number(key).value())});
    } else if (measure == Measure::wall) {
      const auto minutes = std::chrono::ceil<std::chrono::minutes>(section.length(key).value());
      limits.push_back({key, measure, per, {}, Amount::units(minutes.count())});
    } else {
      for (const auto& [kind, bound] : parse_tres_limits(section.text(key))) {
        limits.push_back({key, measure, per, kind, bound});
      }
    }
  }
  return limits;
}

std::vector<AgentId> nodes_in(const Section& section) {
  std::vector<AgentId> nodes;
  for (const std::string& name :
       section.has("Nodes") ? expand_hosts(section.text("Nodes")) : std::vector<std::string>()) {
    nodes.emplace_back(name);
  }
  return nodes;
}

Partition partition_in(const Section& section) {
  return {.nodes = section.has("Nodes") && lowercase(section.text("Nodes")) != "all" ? std::optional(nodes_in(section))
                                                                                     : std::nullopt,
          .is_up = section.text("State") == "up" || section.text("State") == "drain",
          .prefers_least_loaded = section.is_yes("LLN"),
          .is_exclusive = section.text("OverSubscribe") == "exclusive",
          .grace = std::chrono::seconds(section.number("GraceTime").value()),
          .default_time = section.length("DefaultTime"),
          .max_time = section.length("MaxTime"),
          .min_nodes = section.number("MinNodes").value(),
          .max_nodes = section.number("MaxNodes").value_or(max_tasks_of_a_job),
          .job_factor = section.number("PriorityJobFactor").value(),
          .tier = section.number("PriorityTier").value(),
          .qos = Name(section.text("QOS")),
          .preempt_mode = preempt_mode_in(section),
          .allowed_accounts = section.list("AllowAccounts"),
          .denied_accounts = section.list("DenyAccounts"),
          .allowed_qos = section.list("AllowQos"),
          .denied_qos = section.list("DenyQos"),
          .billing_weights = section.parsed("TRESBillingWeights", weights_in)};
}

std::optional<Fraction> fraction_in(const Section& section, std::string_view key) {
  const std::optional<Int128> millionths = parse_decimal(section.text(key), 6);
  return millionths ? std::optional(Fraction{static_cast<std::int64_t>(*millionths), 1'000'000}) : std::nullopt;
}

Qos qos_in(const Section& section) {
  const Words flags = section.list("Flags");
  const Words preempts = section.list("Preempt");
  return {.priority = section.number("Priority").value(),
          .usage_factor = fraction_in(section, "UsageFactor").value(),
          .factors_requests = flags.contains("usagefactorsafe"),
          .limit_factor = fraction_in(section, "LimitFactor"),
          .grace = section.length("GraceTime").value(),
          .limits = limits_in(section),
          .overrides_partition_qos = flags.contains("overpartqos"),
          .gets_no_plan = flags.contains("noreserve"),
          .usage_decays = !flags.contains("nodecay"),
          .may_pass_max_time = flags.contains("partitiontimelimit"),
          .may_pass_max_nodes = flags.contains("partitionmaxnodes"),
          .may_pass_min_nodes = flags.contains("partitionminnodes"),
          .preempts = {preempts.begin(), preempts.end()},
          .preempt_mode = preempt_mode_in(section),
          .exempt_time = section.length("PreemptExemptTime")};
}

Association association_in(const Section& section) {
  const bool shares_with_parent = section.text("Share") == "parent";
  return {.share = {shares_with_parent ? Weight().millionths
                                       : std::max<std::int64_t>(section.number("Share").value() * 1'000'000, 1)},
          .shares_with_parent = shares_with_parent,
          .priority = section.has("Priority") ? section.number("Priority") : std::nullopt,
          .limits = limits_in(section),
          .qos = section.list("QOS"),
          .default_qos = Name(section.text("DefaultQOS"))};
}

Account account_in(const std::string& name, const Section& section) {
  Account account{association_in(section), /*is_slurms=*/true};
  if (name != Rules::root().text()) {
    account.parent = section.has("Parent") ? Name(section.text("Parent")) : Rules::root();
  }
  section.for_each("user", [&](const std::string& user, const Section& own) {
    bool is_by_partition = false;
    own.for_each("partition", [&](const std::string& partition, const Section& in_partition) {
      account.users[{UserId(user), Name(partition)}] = association_in(in_partition);
      is_by_partition = true;
    });
    const Association association = association_in(own);
    if (!is_by_partition || own.has("Share") || !association.qos.empty() || !association.limits.empty()) {
      account.users[{UserId(user), {}}] = association;
    }
  });
  return account;
}

PrioritySettings priority_in(const Section& cluster) {
  const bool is_multifactor = cluster.text("PriorityType").ends_with("multifactor");
  const auto weight = [&](std::string_view key) { return is_multifactor ? cluster.number(key).value() : 0; };
  const auto seconds = [&](std::string_view key) {
    return std::chrono::floor<std::chrono::seconds>(cluster.length(key).value());
  };
  const Words flags = cluster.list("PriorityFlags");
  const auto normalises = [&](std::string_view flag) {
    return !flags.contains(flag) && !flags.contains("no_normal_all");
  };
  return {.age = weight("PriorityWeightAge"),
          .association = weight("PriorityWeightAssoc"),
          .fairshare = weight("PriorityWeightFairshare"),
          .job_size = weight("PriorityWeightJobSize"),
          .partition = weight("PriorityWeightPartition"),
          .qos = weight("PriorityWeightQOS"),
          .resources = is_multifactor ? cluster.parsed("PriorityWeightTRES", weights_in) : KindWeights(),
          .half_life = seconds("PriorityDecayHalfLife"),
          .calc_period = std::max(seconds("PriorityCalcPeriod"), std::chrono::seconds(60)),
          .reset = reset_in(cluster.text("PriorityUsageResetPeriod")),
          .max_age = seconds("PriorityMaxAge"),
          .dampening = std::max<std::int64_t>(cluster.number("FairShareDampeningFactor").value(), 1),
          .favors_small = cluster.is_yes("PriorityFavorSmall"),
          .is_size_by_time = flags.contains("small_relative_to_time"),
          .uses_fair_tree = !flags.contains("no_fair_tree"),
          .bills_dearest = flags.contains("max_tres"),
          .normalises_association = normalises("no_normal_assoc"),
          .normalises_partition = normalises("no_normal_part"),
          .normalises_qos = normalises("no_normal_qos"),
          .normalises_resources = normalises("no_normal_tres")};
}

void read_selection(const Section& cluster, Rules& rules) {
  const Words parameters = cluster.list("SelectTypeParameters");
  const auto has = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find_first_of(words, parameters) != words.end();
  };
  const bool is_linear = cluster.text("SelectType").ends_with("linear");
  rules.grain = is_linear ? Rules::Grain::node
                          : (has({"cr_socket", "cr_socket_memory"}) ? Rules::Grain::socket : Rules::Grain::core);
  rules.counts_memory = !has({"cr_core", "cr_cpu", "cr_socket"});
  rules.prefers_least_loaded = has({"cr_lln"});
}

void read_cluster(const Section& cluster, std::uint32_t version, Rules& rules) {
  rules.priority = priority_in(cluster);
  rules.backfill =
      cluster.parsed("SchedulerParameters", [&](const Words& options) { return backfill_in(options, version > 1); });
  rules.licences = version > 1 ? cluster.parsed("Licenses", licences_in) : Ceiling();
  rules.backfill.is_on &= cluster.text("SchedulerType").ends_with("backfill");
  const Words enforced = cluster.list("AccountingStorageEnforce");
  rules.enforces_limits = enforced.empty() || enforced.contains("limits") || enforced.contains("safe");
  rules.enforces_qos = enforced.empty() || enforced.contains("qos");
  rules.is_safe = enforced.contains("safe");
  if (const std::string type = cluster.text("PreemptType"); type.ends_with("qos")) {
    rules.preempt_by = Rules::PreemptBy::qos;
  } else if (type.ends_with("partition_prio")) {
    rules.preempt_by = Rules::PreemptBy::partition;
  }
  rules.preempt_mode = preempt_mode_in(cluster).value_or(PreemptMode::off);
  rules.exempt_time = cluster.length("PreemptExemptTime").value();
  if (cluster.is_yes("JobRequeue")) {  // Slurm waits until the job's old credential has expired
    const auto expiry =
        cluster.parsed("AuthInfo", [](const Words& options) { return option_in(options, "cred_expire"); });
    rules.requeue_delay = std::chrono::seconds(std::max<std::int64_t>(expiry.value_or(120), 0) + 1);
  }
}

void read_tables(const Section& cluster, Rules& rules) {
  cluster.for_each("partition", [&](const std::string& name, const Section& section) {
    rules.partitions[Name(name)] = partition_in(section);
    rules.default_partition = section.is_yes("Default") ? Name(name) : rules.default_partition;
  });
  cluster.for_each("qos", [&](const std::string& name, const Section& section) {
    rules.all_qos[Name(lowercase(name))] = qos_in(section);
  });
  cluster.for_each("account", [&](const std::string& name, const Section& section) {
    if (name.find('/') != std::string::npos) {
      refuse("policy key slurm.account.{}: an account goes by its own name, without those above it", name);
    }
    rules.accounts[Name(name)] = account_in(name, section);
  });
  cluster.for_each("node", [&](const std::string& name, const Section& section) {
    rules.nodes[AgentId(name)] = {section.number("Weight").value(),
                                  std::max<std::int64_t>(section.number("Sockets").value(), 1),
                                  section.number("ThreadsPerCore").value(), section.list("Features")};
    rules.has_features |= section.has("Features");
  });
  // "service#2" is a further period of "service".
  cluster.for_each("reservation", [&](const std::string& name, const Section& section) {
    if (!section.has("StartTime") || !section.has("EndTime") || !section.has("Nodes")) {
      refuse("policy key slurm.reservation.{} needs Nodes, StartTime and EndTime", name);
    }
    const auto time_of = [&](std::string_view key) { return Instant(std::chrono::seconds(*section.number(key))); };
    rules.reservations.push_back({Name(name.substr(0, name.find('#'))), time_of("StartTime"), time_of("EndTime"),
                                  nodes_in(section), section.list("Accounts"), section.list("Users"),
                                  section.list("Flags").contains("magnetic"), section.list("Flags").contains("flex")});
  });
  std::ranges::stable_sort(rules.reservations, {}, &Reservation::from);
}

template <class Visit>
void for_each_list_of_limits(Rules& rules, Visit visit) {
  std::ranges::for_each(rules.all_qos, [&](auto& qos) { visit(qos.second.limits); });
  for (auto& [name, account] : rules.accounts) {
    visit(account.limits);
    std::ranges::for_each(account.users, [&](auto& user) { visit(user.second.limits); });
  }
}

// Cycles that version 1 of the rules made must come out the same, and it took no notice of these.
void leave_out_since_version_1(Rules& rules) {
  rules.tries_every_partition = rules.factors_running_minutes = false;
  rules.grain = Rules::Grain::core;
  rules.counts_memory = true;
  rules.priority.reset = PrioritySettings::Reset::none;
  std::ranges::for_each(rules.priority.resources, [](auto& entry) {
    entry.second = {entry.second.numerator / entry.second.denominator, 1};
  });
  for (auto& [name, partition] : rules.partitions) {
    partition.is_exclusive = false;
    partition.grace = {};
  }
  std::ranges::for_each(rules.all_qos, [](auto& qos) { qos.second.grace = {}; });
  for_each_list_of_limits(rules, [](std::vector<Limit>& limits) {
    std::erase_if(limits, [](const Limit& limit) {
      return limit.measure == Measure::minutes_used || limit.measure == Measure::accruing;
    });
  });
}

void find_waits_on_time(Rules& rules) {
  std::ranges::for_each(rules.partitions, [&](const auto& partition) { rules.graces.insert(partition.second.grace); });
  std::ranges::for_each(rules.all_qos, [&](const auto& qos) { rules.graces.insert(qos.second.grace); });
  rules.graces.erase(Duration::zero());
  for_each_list_of_limits(rules, [&](const std::vector<Limit>& limits) {
    rules.has_budgets |=
        rules.enforces_limits && std::ranges::count(limits, Measure::minutes_used, &Limit::measure) != 0;
  });
}

void check_tree(const Rules& rules) {
  for (const auto& [name, account] : rules.accounts) {
    int depth = 0;
    for (Name above = name; !above.empty(); above = rules.parent_of(above)) {
      if (++depth > max_role_depth + 1) {
        refuse("account {} lies within itself, or more than {} deep", quote(name.text()), max_role_depth);
      }
    }
  }
}

// A role's weight is its account's share, and its limit is the account's GrpTRES.
void take_roles(const Policy& policy, Rules& rules) {
  rules.user_shares = policy.users;
  for (const auto& [role, settings] : policy.roles) {
    Account& account = rules.accounts[rules.account_of(role)];
    account.share = settings.weight;
    account.shares_with_parent |= settings.flatten;
    for (const auto& [kind, bound] : settings.limit) {
      const auto is_same = [&kind = kind](const Limit& limit) { return limit.key == "GrpTRES" && limit.kind == kind; };
      std::erase_if(account.limits, is_same);
      account.limits.push_back({"GrpTRES", Measure::held, Per::group, kind, bound});
    }
    for (const auto& [user, weight] : settings.users) {
      const auto first = account.users.lower_bound({user, {}});
      if (first == account.users.end() || first->first.first != user || first->first.second.empty()) {
        account.users[{user, {}}].share = weight;
      }
    }
  }
}

void find_tops(Rules& rules) {
  PrioritySettings& priority = rules.priority;
  priority.top_partition = rules.partitions.empty() ? 1 : 0;
  for (const auto& [name, partition] : rules.partitions) {
    priority.top_partition = std::max(priority.top_partition, partition.job_factor);
  }
  for (const auto& [name, account] : rules.accounts) {
    priority.top_association = std::max(priority.top_association, account.priority.value_or(0));
    for (const auto& [key, association] : account.users) {
      priority.top_association = std::max(priority.top_association, association.priority.value_or(0));
    }
  }
  // Slurm allows no circle of preemption. A bounded number of rounds makes one harmless.
  constexpr int longest_chain = 8;
  for (int round = 0; round < longest_chain; ++round) {
    for (auto& [name, qos] : rules.all_qos) {
      priority.top_qos = std::max(priority.top_qos, qos.priority);
      for (const Name& victim : qos.preempts) {
        qos.preemption_depth = std::max(qos.preemption_depth, rules.qos(victim).preemption_depth + 1);
      }
    }
  }
}

}  // namespace

Rules Rules::of(const Policy& policy) {
  const Json table = Json::parse(policy.document.json()).value("slurm", Json::object());
  const Section cluster(table, Scope::cluster, "slurm");
  Rules rules;
  read_cluster(cluster, policy.rules, rules);
  read_selection(cluster, rules);
  read_tables(cluster, rules);
  check_tree(rules);
  take_roles(policy, rules);
  find_tops(rules);
  if (policy.rules == 1) {
    leave_out_since_version_1(rules);
  }
  find_waits_on_time(rules);
  return rules;
}

}  // namespace fairledger::site
