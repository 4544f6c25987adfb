#include "ledger/import/slurm/conf.h"

#include <absl/strings/str_replace.h>

#include "allocator/resource_text.h"
#include "allocator/site/rules/rules.h"
#include "allocator/site/spelling/keys.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/slurm/sacct_fields.h"

namespace fairledger::slurm {
namespace {

constexpr std::string_view dump_title = "Configuration data as of";
constexpr std::string_view no_nodes = "No nodes in the system";
constexpr std::string_view no_partitions = "No partitions in the system";
using Pairs = std::map<std::string, std::string>;  // by key, in small letters

std::string_view without_comment(std::string_view line) { return trim(line.substr(0, line.find('#'))); }

std::string first_key(std::string_view line) {
  return line.find('=') == std::string_view::npos ? "" : lowercase(trim(line.substr(0, line.find('='))));
}

std::optional<std::string> included_name(std::string_view line) {
  const std::vector<std::string_view> words = split(without_comment(line), " \t");
  if (words.size() != 2 || lowercase(words[0]) != "include") {
    return std::nullopt;
  }
  return std::filesystem::path(words[1]).filename();
}

// Spaces part the pairs, except in quotes. A word with no "=" belongs to a value such as OS's, and is dropped.
Pairs pairs_of_line(std::string_view line) {
  Pairs pairs;
  for (std::size_t equals = 0; (equals = line.find('=')) != std::string_view::npos;) {
    const std::string_view before = trim(line.substr(0, equals));
    line.remove_prefix(equals + 1);
    const bool is_quoted = line.starts_with('"');
    const std::size_t end = std::min(is_quoted ? line.find('"', 1) : line.find_first_of(" \t"), line.size());
    const std::string_view value = is_quoted ? line.substr(1, end - 1) : line.substr(0, end);
    pairs.emplace(lowercase(before.substr(before.find_last_of(" \t") + 1)), value);
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return pairs;
}

std::string value_in(const Pairs& pairs, std::initializer_list<const char*> keys, const char* otherwise = "") {
  for (const char* key : keys) {
    if (const auto found = pairs.find(key); found != pairs.end() && !is_unset(found->second)) {
      return found->second;
    }
  }
  return otherwise;
}

// Quotes around more than the name would otherwise make the settings a part of it.
const std::string& name_in(const Pairs& pairs, const char* key) {
  const std::string& name = pairs.at(key);
  if (name.find_first_of(" \t=") != std::string::npos) {
    refuse("the name {} has a space or \"=\" in it; check the quotes", quote(name));
  }
  return name;
}

std::int64_t sockets_of(const Pairs& node) {
  const auto count = [&](const char* key) {
    return std::clamp<std::int64_t>(sacct::parse_count(key, value_in(node, {key}, "1")), 1, 1 << 15);
  };
  return node.contains("socketsperboard") ? count("boards") * count("socketsperboard") : count("sockets");
}

Resources resources_of_node(const Pairs& node) {
  const auto count = [&](std::initializer_list<const char*> keys) {
    return std::min<std::int64_t>(sacct::parse_count(*keys.begin(), value_in(node, keys, "1")), 1 << 15);
  };

  const std::string cpus = value_in(node, {"cputot", "cpus", "procs"});
  Resources resources = parse_gres(value_in(node, {"gres"}));
  resources.add(Kind::cpus(), cpus.empty() ? Amount::units(std::min<std::int64_t>(sockets_of(node), 1 << 15) *
                                                           count({"corespersocket"}) * count({"threadspercore"}))
                                           : parse_amount(Kind::cpus(), cpus));
  resources.add(Kind::mem(), parse_amount(Kind::mem(), value_in(node, {"realmemory"}, "1")));
  return resources;
}

// 1 where the site counts each core as one CPU, whatever its threads.
std::int64_t cpus_of_core(const Pairs& node, Amount cpus) {
  const auto count = [&](const char* key) {
    return std::clamp<std::int64_t>(sacct::parse_count(key, value_in(node, {key}, "1")), 1, 1 << 15);
  };
  return cpus == Amount::units(sockets_of(node) * count("corespersocket")) ? 1 : count("threadspercore");
}

// Specialized cores and memory.
Resources kept_for_system(const Pairs& node, Amount cpus) {
  const auto count = [&](const char* key, const char* otherwise) {
    return std::min<std::int64_t>(sacct::parse_count(key, value_in(node, {key}, otherwise)), 1 << 15);
  };
  Amount kept;
  if (node.contains("cpuefctv")) {
    kept = cpus - Amount::units(count("cpuefctv", "0"));
  } else if (const std::string list = value_in(node, {"cpuspeclist"}); !list.empty()) {
    kept = Amount::units(std::ssize(expand_hosts(fmt::format("cpu[{}]", list))));
  } else {
    kept = Amount::units(count("corespeccount", "0") * cpus_of_core(node, cpus));
  }
  return {{Kind::cpus(), kept}, {Kind::mem(), parse_amount(Kind::mem(), value_in(node, {"memspeclimit"}, "0"))}};
}

// Where the free text begins that scontrol prints last of a node. It may have anything, line breaks too.
std::size_t start_of_free_text(std::string_view record) {
  if (!record.starts_with("NodeName=") || record.find(" CPUTot=") == std::string_view::npos) {
    return std::string_view::npos;
  }
  return std::min({record.find(" Reason="), record.find(" Comment="), record.find(" Extra=")});
}

// Of those that scontrol prints.
bool begins_a_record(std::string_view line) {
  const auto has = [&](std::string_view key) { return line.find(key) != std::string_view::npos; };
  return (line.starts_with("NodeName=") && (has(" CoresPerSocket=") || has(" CPUTot="))) ||
         line.starts_with("PartitionName=") || line.starts_with(dump_title);
}

// Some lists of words are parsed only as a part of the rules.
void check_in_rules(const Site::Place& place, const std::string& value) {
  Site site;
  site.state(place, {value});
  const PolicyDocument table = site.document_of(place.size() == 1 ? SitePart::settings : SitePart::partitions);
  site::Rules::of(Policy::from(PolicyDocument::parse(fmt::format(R"({{"slurm": {}}})", table.json()))));
}

class ConfReader {
 public:
  ConfReader(const Zone& zone, Findings& findings) : zone_(zone), findings_(findings), site_(findings.site) {}

  void read(Input& input, int depth) {
    file_ = depth == 0 ? input.path() : file_;
    std::string record;
    std::string place;
    const auto finish_record = [&] {
      record.resize(std::min(record.size(), start_of_free_text(record)));
      within(place, [&] {  // Lines that are pasted from a web page have no-break spaces.
        take(absl::StrReplaceAll(record, {{"\u00a0", " "}}), std::filesystem::path(input.path()).parent_path(), depth);
      });
      record.clear();
    };
    while (const std::optional<std::string_view> line = input.next_line()) {
      if (start_of_free_text(record) != std::string_view::npos && !begins_a_record(*line)) {
        continue;
      }
      // A slurm.conf continues a line with a backslash, and scontrol by indenting the next.
      const bool is_indented = line->starts_with("   ") && is_printed_by_scontrol(record);
      if (record.ends_with('\\')) {
        record.pop_back();
      } else if (!is_indented) {
        finish_record();
        place = input.place();
      }
      record += is_indented ? " " : "";
      record += is_indented || line->find("CPUTot=") != std::string_view::npos ? trim(*line) : without_comment(*line);
      if (record.size() > Input::max_line_bytes) {
        refuse("{}: the line is longer than {} bytes", place, Input::max_line_bytes);
      }
    }
    finish_record();
  }

  // Partitions come last, since they may name all nodes, or sets that are defined further down.
  void finish() {
    if (names_cluster_ && !is_dump_ && !site_.tracks_gpus) {
      site_.tracks_gpus = false;  // Slurm's default
    }
    for (auto& [name, partition] : partitions_) {
      within(fmt::format("{}: partition {}", file_, quote(name)), [&, &name = name, &partition = partition] {
        if (!read_or_keep({"partition", name, "Nodes"},
                          [&] { partition["nodes"] = compress_hosts(nodes_named(value_in(partition, {"nodes"}))); })) {
          partition.erase("nodes");
        }
        if (partition.contains("totalcpus")) {
          site_.printed_partitions.insert(name);
        }
        if (const std::string priority = value_in(partition, {"priority"}); !priority.empty()) {
          partition.emplace("priorityjobfactor", priority);
          partition.emplace("prioritytier", priority);
        }
        state_all(Scope::partition, {"partition", name}, partition);
        site_.state({"partition", name, ""}, {"", file_});
      });
    }
  }

 private:
  bool read_or_keep(const Site::Place& place, const std::function<void()>& read) {
    const auto kind = place.size() == 1         ? SetAside::Kind::setting
                      : place.front() == "node" ? SetAside::Kind::node
                                                : SetAside::Kind::partition;
    const bool is_read = findings_.read_or_set_aside({kind, place[place.size() == 1 ? 0 : 1]}, read);
    if (!is_read) {
      site_.unread.insert(place);
    }
    return is_read;
  }

  static bool is_printed_by_scontrol(std::string_view record) {
    return (record.starts_with("NodeName=") || record.starts_with("PartitionName=")) &&
           (record.find(' ') == std::string_view::npos || record.find(" Arch=") != std::string_view::npos ||
            record.find(" AllowGroups=") != std::string_view::npos ||
            record.substr(record.find(' ')).starts_with(" CoresPerSocket="));
  }

  void take(const std::string& record, const std::filesystem::path& folder, int depth) {
    const std::string key = first_key(record);
    if (record.starts_with(dump_title)) {
      is_dump_ = true;
      site_.seen = std::max(site_.seen, std::optional(TimeParser(zone_).parse(record.substr(dump_title.size()))));
    } else if (const std::optional<std::string> name = included_name(record)) {
      include(folder / *name, depth);
    } else if (record == no_nodes || record == no_partitions) {
      site_.parts.set(static_cast<std::size_t>(record == no_nodes ? SitePart::nodes : SitePart::partitions));
    } else if (key == "nodename") {
      if (const Pairs node = pairs_of_line(record); !read_or_keep({"node", node.at(key)}, [&] { take_nodes(node); })) {
        site_.unread_nodes.emplace(node.at(key));
      }
    } else if (key == "partitionname") {
      const Pairs partition = pairs_of_line(record);
      read_or_keep({"partition", partition.at(key)}, [&] { take_partition(partition); });
    } else if (key == "nodeset") {
      const Pairs set = pairs_of_line(record);
      node_sets_[set.at("nodeset")] = set;
    } else if (is_dump_ || record.find(" =") < record.find('=')) {
      take_setting(key, trim(std::string_view(record).substr(record.find('=') + 1)));
    } else if (!key.empty() && key != "downnodes") {
      std::ranges::for_each(pairs_of_line(record), [&](const auto& pair) { take_setting(pair.first, pair.second); });
    } else if (!record.empty() && key.empty()) {
      findings_.read_or_set_aside({SetAside::Kind::setting}, [&] { refuse("{} is not KEY=VALUE", quote(record)); });
    }
  }

  void include(const std::filesystem::path& path, int depth) {
    if (depth == 8) {
      refuse("files include each other more than 8 deep");
    }
    if (file_ == "standard input" || !std::filesystem::is_regular_file(path)) {
      refuse("it includes {}, which is not beside it; copy that file there", quote(path.filename().native()));
    }
    Input included(path);
    read(included, depth + 1);
  }

  void take_setting(const std::string& name, std::string_view value) {
    if (name == "clustername") {
      findings_.cluster = imported<Name>("ClusterName", lowercase(value)).text();
      site_.parts.set(static_cast<std::size_t>(SitePart::settings));
      names_cluster_ = true;
    } else if (name == "accountingstoragetres") {
      site_.tracks_gpus = std::ranges::any_of(split(value, ","), [](std::string_view tres) {
        return lowercase(tres.substr(0, tres.find(':'))) == "gres/gpu";
      });
    } else if (name == "authinfo") {  // its other options may name secrets
      const std::vector<std::string_view> options = split(value, ",");
      const auto expiry =
          std::ranges::find_if(options, [](std::string_view each) { return each.starts_with("cred_expire="); });
      state_all(Scope::cluster, {}, {{name, std::string(expiry == options.end() ? "" : *expiry)}});
    } else {
      state_all(Scope::cluster, {}, {{name, std::string(value)}});
    }
  }

  void state_all(Scope scope, const Site::Place& table, const Pairs& pairs) {
    for (const auto& [name, text] : pairs) {
      if (const Key* const key = find_key(scope, name)) {
        Site::Place place = table;
        place.emplace_back(key->name);
        read_or_keep(place, [&, &text = text] { state_one(*key, place, text); });
      }
    }
  }

  void state_one(const Key& key, const Site::Place& place, std::string_view text) {
    const std::string value = within(key.name, [&] { return canonical_value(key, text); });
    if (!value.empty() && key.type != Key::Type::hosts) {
      check_imported_list(key.name, value);
    }
    if (findings_.sets_aside && key.type == Key::Type::words) {
      check_in_rules(place, value);
    }
    site_.state(place, {value, file_, value.empty() || value == key.usual});
  }

  void take_nodes(Pairs node) {
    const std::string names = name_in(node, "nodename");
    node.insert(default_node_.begin(), default_node_.end());
    if (uppercase(names) == "DEFAULT") {
      default_node_ = node;
      return;
    }
    if (uppercase(value_in(node, {"state"})).find("FUTURE") != std::string::npos) {
      return;
    }
    const Resources resources = resources_of_node(node);
    const Resources kept = kept_for_system(node, resources[Kind::cpus()]);
    const std::string partitions = value_in(node, {"partitions"});
    for (const std::string& name : expand_hosts(names)) {
      site_.state_node({imported<AgentId>("a node's name", name), resources}, file_);
      site_.kept_for_system[AgentId(name)] = kept;
      features_[name] = value_in(node, {"feature", "features", "availablefeatures"});
      state_all(Scope::node, {"node", name},
                {{"weight", value_in(node, {"weight"}, "1")},
                 {"features", features_[name]},
                 {"sockets", std::to_string(sockets_of(node))},
                 {"threadspercore", std::to_string(cpus_of_core(node, resources[Kind::cpus()]))}});
      for (const std::string_view partition : split(partitions, ",")) {
        site_.partition_nodes[std::string(imported<Name>("a partition's name", partition).text())].push_back(name);
      }
    }
  }

  void take_partition(Pairs partition) {
    const std::string name = name_in(partition, "partitionname");
    check_imported_name("PartitionName", name);
    partition.insert(default_partition_.begin(), default_partition_.end());
    if (uppercase(name) == "DEFAULT") {
      default_partition_ = partition;
    } else {
      partitions_[name] = partition;
    }
  }

  std::vector<std::string> nodes_named(const std::string& list) const {
    std::vector<std::string> nodes;
    for (const std::string& name : list.empty() ? std::vector<std::string>() : expand_hosts(list)) {
      const auto set = node_sets_.find(name);
      if (set == node_sets_.end() && uppercase(name) != "ALL") {
        nodes.push_back(name);
        continue;
      }
      const std::string feature = set == node_sets_.end() ? "" : value_in(set->second, {"feature"});
      const std::string listed = set == node_sets_.end() ? "ALL" : value_in(set->second, {"nodes"});
      for (const auto& [node, features] : features_) {
        if (uppercase(listed) == "ALL" || std::ranges::count(split(features, ","), feature) != 0) {
          nodes.push_back(node);
        }
      }
      if (!listed.empty() && uppercase(listed) != "ALL") {
        std::ranges::copy(expand_hosts(listed), std::back_inserter(nodes));
      }
    }
    return nodes;
  }

  const Zone& zone_;
  Findings& findings_;
  Site& site_;
  std::string file_;  // the outermost
  bool is_dump_ = false;
  bool names_cluster_ = false;
  Pairs default_node_;
  Pairs default_partition_;
  std::map<std::string, Pairs> partitions_;
  std::map<std::string, Pairs> node_sets_;
  std::map<std::string, std::string> features_;  // of each node
};

}  // namespace

bool looks_like_conf(std::string_view start) {
  const auto is_telling = [](std::string_view line) {
    const std::string key = first_key(without_comment(line));
    // Each line of a gres.conf begins with NodeName too.
    const bool is_gres = key == "nodename" && pairs_of_line(without_comment(line)).contains("name");
    return key == "clustername" || key == "slurmctldhost" || key == "partitionname" ||
           (key == "nodename" && !is_gres) ||
           (key != "authinfo" && key != "licenses" && find_key(Scope::cluster, key) != nullptr);
  };
  const std::vector<std::string_view> lines = split(start, "\r\n");
  const auto first = std::ranges::find_if(lines, [](std::string_view line) { return !without_comment(line).empty(); });
  if (first == lines.end()) {
    return false;
  }
  if (*first == no_nodes || *first == no_partitions) {
    return true;
  }
  const bool begins_well =
      first->starts_with(dump_title) || included_name(*first) ||
      (!first_key(*first).empty() && first_key(*first).find_first_of("|,; \t") == std::string::npos);
  return begins_well && std::ranges::any_of(lines, is_telling);
}

void read_conf(Input& input, const Zone& zone, Findings& findings) {
  ConfReader reader(zone, findings);
  reader.read(input, 0);
  reader.finish();
}

std::vector<std::string> files_included_by(Input& input) {
  std::vector<std::string> names;
  if (!looks_like_conf(input.peek())) {
    return names;
  }
  while (const std::optional<std::string_view> line = input.next_line()) {
    if (const std::optional<std::string> name = included_name(*line)) {
      names.push_back(*name);
    }
  }
  return names;
}

}  // namespace fairledger::slurm
