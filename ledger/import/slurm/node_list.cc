#include <algorithm>
#include <map>

#include "allocator/resource_text.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/input/cluster_files.h"
#include "ledger/import/slurm/conf.h"
#include "ledger/import/slurm/site_tables.h"

namespace fairledger {
namespace {

constexpr std::string_view nodes_advice =
    "give a CSV of agent,cpus,mem,gpus, or the output of: sinfo -N -o '%N|%c|%m|%G'";

// A count of GPUs, or Slurm's "gpu:a100:4(S:0-1),shard:16".
Resources gres_in(std::string_view cell) {
  if (cell.empty() || parse_decimal(cell, 0) || cell.starts_with('-')) {
    return {{Kind::gpus(), cell.empty() ? Amount() : parse_amount(Kind::gpus(), cell)}};
  }
  if (cell != "(null)" && cell != "gpu" && cell.find(':') == std::string_view::npos) {
    refuse("{} is not a number of GPUs", quote(cell));
  }
  return slurm::parse_gres(cell);
}

Table table_of_nodes(Input& input) {
  if (Table::has_header(input.peek(), slurm::is_nodes_header, /*by_spaces=*/true)) {
    return {input, slurm::is_nodes_header, /*by_spaces=*/true};
  }
  const std::vector<std::string_view> lines = split(input.peek(), "\r\n");
  const std::vector<std::string_view> first = split(lines.empty() ? "" : lines.front(), "|,;\t");
  if (first.size() > 1 && first[1].find_first_of("0123456789") != 0) {
    const bool has_cpus =
        std::ranges::any_of(first, [](std::string_view name) { return Table::column_key(name).starts_with("cpu"); });
    refuse("{}:1: the header lacks the column{}; {}", input.path(), has_cpus ? " agent" : "s agent and cpus",
           nodes_advice);
  }
  std::vector<std::string> names{"agent", "cpus", "mem", "gpus"};
  if (first.size() == 5 && lines.front().find('|') != std::string_view::npos) {
    names.emplace_back("partition");
  }
  return {input, names};
}

struct NodeColumns {
  std::size_t name;
  std::size_t cpus;
  std::optional<std::size_t> mem;
  std::optional<std::size_t> disk;
  std::optional<std::size_t> gpus;

  AgentAdded agent_in(const Table::Fields& row, char separator) const {
    if (row[name].find('[') != std::string_view::npos) {
      refuse("{} is a range of nodes; {}", quote(row[name]), nodes_advice);
    }
    AgentAdded agent{imported<AgentId>("agent", row[name])};
    for (const auto& [kind, column] :
         {std::pair(Kind::cpus(), std::optional(cpus)), {Kind::mem(), mem}, {Kind::disk(), disk}}) {
      if (column && !row[*column].empty()) {
        agent.resources.add(kind, parse_amount(kind, plain_number(row[*column], separator)));
      }
    }
    agent.resources += gpus ? gres_in(row[*gpus]) : Resources();
    return agent;
  }
};

}  // namespace

std::vector<AgentAdded> uniform_agents(std::int64_t count, const Resources& resources) {
  if (count < 1 || count > max_agents) {
    refuse("the number of agents must be from 1 to {}, not {}", max_agents, count);
  }
  std::vector<AgentAdded> agents;
  for (std::int64_t agent = 1; agent <= count; ++agent) {
    agents.push_back({AgentId(fmt::format("n{:0{}}", agent, std::to_string(count).size())), resources});
  }
  return agents;
}

bool slurm::is_nodes_header(const std::vector<std::string>& names) {
  return names.size() > 1 && std::ranges::any_of(names, [](const std::string& name) {
           return name == "agent" || name == "node" || name == "nodelist" || name == "hostnames";
         });
}

NodeList read_node_list(const std::string& path) {
  Input input(path);
  if (!slurm::looks_like_conf(input.peek())) {
    return slurm::read_nodes_from(input);
  }
  Findings findings;
  slurm::read_conf(input, Zone(), findings);
  NodeList list{findings.site.agents(findings.notes), findings.site.partition_nodes};
  if (list.agents.empty()) {
    refuse("{}: there are no nodes; {}", input.path(), nodes_advice);
  }
  return list;
}

NodeList slurm::read_nodes_from(Input& input) {
  Table table = table_of_nodes(input);
  const std::optional<std::size_t> partition = table.find({"partition"});
  NodeList list;
  const std::optional<std::size_t> cpus = table.find({"cpus", "cpu"});
  if (!cpus) {
    refuse("{}: the header lacks the column cpus; {}", input.place(), nodes_advice);
  }
  const NodeColumns columns{table.find({"agent", "node", "nodelist", "hostnames"}).value_or(0), *cpus,
                            table.find({"mem", "memory"}), table.find({"disk"}), table.find({"gpus", "gpu", "gres"})};
  std::map<AgentId, Resources> nodes;
  while (Table::Fields* const row = table.next_row()) {
    within(input.place(), [&] {
      if (table.separator() == ' ') {  // sinfo's last column is free text
        row->resize(std::min(row->size(), table.names().size()));
      }
      table.check_width(*row);
      const auto [id, resources] = columns.agent_in(*row, table.separator());
      if (const std::string word = lowercase(id.text()); word == "total" || word == "totals" || word == "sum") {
        return;  // a spreadsheet's last row
      }
      // sinfo lists a node once for each of its partitions.
      if (nodes.try_emplace(id, resources).first->second != resources) {
        refuse("agent {} is listed twice, with different resources", quote(id));
      }
      for (std::string_view name : split(partition ? (*row)[*partition] : "", ",")) {
        name.remove_suffix(name.ends_with('*') ? 1 : 0);  // sinfo marks the default one
        list.partitions[std::string(imported<Name>("partition", name).text())].emplace_back(id.text());
      }
      if (std::ssize(nodes) > max_agents) {
        refuse("there are more than {} agents", max_agents);
      }
    });
  }
  if (nodes.empty()) {
    refuse("{}: there are no nodes; {}", input.path(), nodes_advice);
  }
  for (const auto& [id, resources] : nodes) {
    list.agents.push_back({id, resources});
  }
  return list;
}

}  // namespace fairledger
