// Tells the files of a Slurm site apart, and reads sacctmgr's QOS, events and reservations.
#include "allocator/site/spelling/keys.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/input/readers.h"
#include "ledger/import/slurm/collection.h"
#include "ledger/import/slurm/conf.h"
#include "ledger/import/slurm/sacct_fields.h"
#include "ledger/import/slurm/site_tables.h"

namespace fairledger {
namespace slurm {
namespace {

using Names = std::vector<std::string>;

bool has_any(const Names& names, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(names, wanted) != names.end();
}

bool has_times(const Names& names) {
  return has_any(names, {"start", "timestart"}) && has_any(names, {"end", "timeend"});
}
bool has_jobs(const Names& names) { return has_any(names, {"job", "jobid", "jobidraw", "submit"}); }

bool is_qos_header(const Names& names) {
  const auto is_key = [](const std::string& name) { return find_key(Scope::qos, name) != nullptr; };
  return has_any(names, {"name"}) && !has_times(names) && !has_jobs(names) && std::ranges::any_of(names, is_key);
}

bool is_reservations_header(const Names& names) {
  return has_any(names, {"name"}) && has_any(names, {"nodename", "nodes", "tres"}) && has_times(names) &&
         !has_jobs(names) && !has_any(names, {"user", "cpus"});
}

bool is_events_header(const Names& names) {
  return has_any(names, {"nodename"}) && has_any(names, {"state"}) && has_times(names) && !has_jobs(names);
}

bool is_associations_header(const Names& names) {
  return is_accounts_header(names) && !has_jobs(names) && !has_any(names, {"start", "end"}) &&
         !has_any(names, {"rawshares", "rawusage"});
}

bool is_node_list_header(const Names& names) {
  return is_nodes_header(names) && has_any(names, {"cpus", "cpu"}) && !has_jobs(names) &&
         !has_any(names, {"start", "end"});
}

// Visits each row of the table, with a function that gives a cell by its column's names.
template <class Visit>
void for_each_row(Reading& reading, Table& table, SetAside::Kind kind, Visit visit) {
  const std::optional<std::size_t> cluster = table.find({"cluster"});
  const std::size_t name = table.find({"name", "nodename"}).value_or(0);
  while (Table::Fields* const row = table.next_row()) {
    const auto read = [&] {
      // Nothing is escaped, and a reason is the one text that may have a bar.
      if (const auto reason = table.find({"reason"});
          reason && row->size() > table.names().size() && !table.ends_with_separator()) {
        const auto first_extra = row->begin() + static_cast<std::ptrdiff_t>(*reason) + 1;
        row->erase(first_extra, first_extra + std::ssize(*row) - std::ssize(table.names()));
      }
      table.check_width(*row);
      const std::string& wanted = reading.options.cluster;
      if (cluster && !wanted.empty() && (*row)[*cluster] != wanted) {
        return;
      }
      if (cluster && !reading.findings.cluster.empty() && (*row)[*cluster] != reading.findings.cluster) {
        refuse("the row is of cluster {}, and others are of {}; choose one with --cluster", quote((*row)[*cluster]),
               quote(reading.findings.cluster));
      }
      reading.findings.cluster =
          cluster ? imported<Name>("Cluster", (*row)[*cluster]).text() : reading.findings.cluster;
      visit([&](std::initializer_list<std::string_view> names) {
        const std::optional<std::size_t> column = table.find(names);
        return column ? (*row)[*column] : std::string_view();
      });
    };
    within(reading.input.place(), [&] {
      reading.findings.read_or_set_aside({kind, std::string(name < row->size() ? (*row)[name] : "")}, read);
    });
  }
}

void read_qos(Reading& reading) {
  Table table(reading.input, is_qos_header);
  Site& site = reading.findings.site;
  site.parts.set(static_cast<std::size_t>(SitePart::qos));
  for_each_row(reading, table, SetAside::Kind::qos, [&](const auto& cell) {
    const std::string name(imported<Name>("Name", lowercase(cell({"name"}))).text());
    site.state({"qos", name, ""}, {"", reading.input.path()});
    for (const std::string& column : table.names()) {
      if (const Key* const key = find_key(Scope::qos, column)) {
        const Site::Place place{"qos", name, std::string(key->name)};
        const auto state = [&] {
          const std::string value = within(key->name, [&] { return canonical_value(*key, cell({column})); });
          check_imported_list(key->name, "-" + value);
          site.state(place, {value, reading.input.path(), value.empty() || value == key->usual});
        };
        if (!reading.findings.read_or_set_aside({SetAside::Kind::qos, name}, state)) {
          site.unread.insert(place);
        }
      }
    }
  });
}

// Slurm closes an event at whatever time it is given, which after a cold start can lie before the event's start.
template <class Cell>
Period period_in(const Cell& cell, TimeParser& times) {
  const std::string_view end = cell({"end", "timeend"});
  const Period period{times.parse(cell({"start", "timestart"})), sacct::is_blank(end) ? never : times.parse(end)};
  if (period.from < Instant()) {
    refuse("it begins before 1970");
  }
  return {period.from, std::max(period.from, period.to)};
}

std::string hosts_text(std::string_view nodes) { return is_unset(nodes) ? "" : compress_hosts(expand_hosts(nodes)); }

// Only cpus, mem and gpus, so that no other entry can be in the way.
Resources main_tres(std::string_view list) {
  Resources resources;
  for (const std::string_view entry : split(list, ",")) {
    if (entry.starts_with("cpu=") || entry.starts_with("mem=") || entry.starts_with("gres/gpu=")) {
      std::ranges::for_each(parse_tres_limits(entry),
                            [&](const Resource& each) { resources.add(each.kind, each.amount); });
    }
  }
  return resources;
}

Outage::Kind outage_kind_of(const std::string& state) {
  const auto says = [&](std::string_view word) { return state.find(word) != std::string::npos; };
  if (state.starts_with("DOWN")) {
    return Outage::Kind::down;
  }
  if (says("DRAIN") || says("DRNG") || says("FAIL")) {
    return Outage::Kind::drained;
  }
  return says("~") || says("%") || says("POW") || says("CLOUD") ? Outage::Kind::powered_down : Outage::Kind::down;
}

// A reason may have line breaks.
Table::Continues continuation_of_reason(const Table& table) {
  return [width = table.names().size(), start = table.find({"start", "timestart"}).value()](
             std::string_view /*row*/, std::string_view next_line) {
    std::size_t bars = 0;
    for (std::size_t at = 0; at < next_line.size(); ++at) {
      const bool begins_start = bars == start && (at == 0 || next_line[at - 1] == '|');
      if (begins_start && std::isdigit(static_cast<unsigned char>(next_line[at])) != 0) {
        return false;
      }
      bars += next_line[at] == '|' ? 1U : 0U;
    }
    return bars + 1 < width;
  };
}

void read_events(Reading& reading) {
  Table table(reading.input, is_events_header);
  if (table.separator() == '|' && table.find({"reason"})) {
    table.join_lines_where(continuation_of_reason(table));
  }
  TimeParser times(reading.options.zone.value_or(Zone()));
  for_each_row(reading, table, SetAside::Kind::event, [&](const auto& cell) {
    const std::string_view reason = cell({"reason"});
    if (!cell({"nodename"}).empty()) {
      reading.findings.outages.push_back({.kind = outage_kind_of(uppercase(cell({"state"}))),
                                          .period = period_in(cell, times),
                                          .nodes = hosts_text(cell({"nodename"})),
                                          .reason = std::string(reason)});
    } else if (reason == "Cluster Registered TRES" && reading.options.partition.empty()) {
      reading.findings.registrations.push_back(
          {period_in(cell, times), hosts_text(cell({"clusternodes"})), main_tres(cell({"tres"}))});
    }
  });
  reading.finish_table_times(times);
}

void read_reservations(Reading& reading) {
  Table table(reading.input, is_reservations_header);
  if (!table.find({"nodename", "nodes"})) {
    refuse(
        "{}: the reservations lack their nodes; make the list with: sacctmgr -P show reservation "
        "format=Name,NodeName,Start,End,Flags,TRES",
        reading.input.place());
  }
  TimeParser times(reading.options.zone.value_or(Zone()));
  for_each_row(reading, table, SetAside::Kind::reservation, [&](const auto& cell) {
    reading.findings.outages.push_back({Outage::Kind::reserved, period_in(cell, times),
                                        hosts_text(cell({"nodename", "nodes"})),
                                        std::string(imported<Name>("Name", cell({"name"})).text()),
                                        std::string(cell({"flags"})), main_tres(cell({"tres"}))[Kind::cpus()]});
  });
  reading.finish_table_times(times);
}

void read_associations(Reading& reading) {
  std::optional<Accounts>& accounts = reading.findings.site.accounts;
  Accounts read = read_accounts_from(reading.input, reading.findings);
  if (accounts && accounts->associations != read.associations) {
    refuse("{}: another file of this import lists other associations; keep one of the two", reading.input.path());
  }
  accounts = std::move(read);
}

void read_node_table(Reading& reading) {
  Site& site = reading.findings.site;
  const NodeList list = read_nodes_from(reading.input);
  within(reading.input.path(), [&] {
    std::ranges::for_each(list.agents, [&](const AgentAdded& node) { site.state_node(node, reading.input.path()); });
  });
  site.partition_nodes.insert(list.partitions.begin(), list.partitions.end());
}

struct SiteTable {
  bool (*is_header)(const Names&);
  void (*read)(Reading&);
  bool by_spaces = false;
};
constexpr std::array<SiteTable, 5> site_tables{{{is_associations_header, read_associations},
                                                {is_events_header, read_events},
                                                {is_reservations_header, read_reservations},
                                                {is_qos_header, read_qos},
                                                {is_node_list_header, read_node_table, /*by_spaces=*/true}}};

const SiteTable* table_in(std::string_view start) {
  const auto* const found = std::ranges::find_if(
      site_tables, [&](const SiteTable& table) { return Table::has_header(start, table.is_header, table.by_spaces); });
  return found == site_tables.end() ? nullptr : found;
}

}  // namespace
}  // namespace slurm

bool looks_like_slurm_site(std::string_view start, const ReadOptions& options) {
  return options.columns.empty() &&
         (slurm::Collection::is_note(start) || slurm::looks_like_conf(start) || slurm::table_in(start) != nullptr);
}

void read_slurm_site(Reading& reading) {
  const std::string_view start = trim(reading.input.peek());
  if (slurm::Collection::is_note(start)) {
    const slurm::Collection collection = slurm::Collection::read(reading.input);
    reading.findings.cluster = collection.cluster;
    reading.findings.collected = collection.period;
    if (collection.has_backlog) {
      reading.findings.set_aside.push_back(
          {.kind = SetAside::Kind::backlog, .cause = "slurmctld had a backlog for slurmdbd"});
    }
  } else if (slurm::looks_like_conf(start)) {
    slurm::read_conf(reading.input, reading.options.zone.value_or(Zone()), reading.findings);
  } else if (const slurm::SiteTable* const table = slurm::table_in(start)) {
    table->read(reading);
  } else {
    refuse("{}: this is no slurm.conf, and not what sinfo, scontrol or sacctmgr -P print", reading.input.path());
  }
}

}  // namespace fairledger
