#include <algorithm>
#include <map>

#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/import/cluster_files.h"
#include "ledger/import/slurm/sacct_fields.h"

namespace fairledger {
namespace {

constexpr std::string_view nodes_advice =
    "give a CSV of agent,cpus,mem,gpus, or the output of: sinfo -N -o '%N|%c|%m|%G'";

bool is_nodes_header(const std::vector<std::string>& names) {
  return names.size() > 1 && std::ranges::any_of(names, [](const std::string& name) {
           return name == "agent" || name == "node" || name == "nodelist" || name == "hostnames";
         });
}

// A count, or Slurm's "gpu:a100:4(S:0-1),mps:100".
Amount gpus_in(std::string_view cell) {
  if (cell.empty() || parse_decimal(cell, 0) || cell.starts_with('-')) {
    return cell.empty() ? Amount() : parse_amount(Kind::gpus(), cell);
  }
  if (cell != "(null)" && cell != "gpu" && cell.find(':') == std::string_view::npos) {
    refuse("{} is not a number of GPUs", quote(cell));
  }
  Amount gpus;
  for (const std::string_view whole : split(cell, ",")) {
    const std::vector<std::string_view> parts = split(whole.substr(0, whole.find('(')), ":");
    if (!parts.empty() && parts.front() == "gpu") {
      gpus += Amount::units(parts.size() > 1 && parse_decimal(parts.back(), 0) ? sacct::parse_count("gpu", parts.back())
                                                                               : 1);
    }
  }
  return std::min(gpus, Amount::max());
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
    agent.resources.add(Kind::gpus(), gpus ? gpus_in(row[*gpus]) : Amount());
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

std::vector<AgentAdded> read_nodes(const std::string& path) {
  Input input(path);
  Table table = Table::has_header(input.peek(), is_nodes_header, /*by_spaces=*/true)
                    ? Table(input, is_nodes_header, /*by_spaces=*/true)
                    : Table(input, {"agent", "cpus", "mem", "gpus"});
  const std::optional<std::size_t> cpus = table.find({"cpus", "cpu"});
  if (!cpus) {
    refuse("{}: there is no column for CPUs; {}", input.place(), nodes_advice);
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
      if (std::ssize(nodes) > max_agents) {
        refuse("there are more than {} agents", max_agents);
      }
    });
  }
  if (nodes.empty()) {
    refuse("{}: there are no nodes; {}", input.path(), nodes_advice);
  }
  std::vector<AgentAdded> agents;
  agents.reserve(nodes.size());
  for (const auto& [id, resources] : nodes) {
    agents.push_back({id, resources});
  }
  return agents;
}

}  // namespace fairledger
