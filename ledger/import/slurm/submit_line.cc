#include "ledger/import/slurm/submit_line.h"

#include <fmt/format.h>

#include "allocator/text.h"

namespace fairledger::sacct {
namespace {

struct CommandOption {
  std::string_view name;
  std::string_view value;
};

bool takes_no_word(std::string_view name) {
  constexpr std::string_view names =
      "--contiguous --exclusive --get-user-env --hold --ignore-pbs --label --nice --no-kill --no-requeue --no-shell "
      "--overcommit --overlap --oversubscribe --parsable --preserve-env --propagate --pty --quiet --reboot --requeue "
      "--spread-job --unbuffered --use-min-nodes --verbose --wait --x11 -E -H -I -K -O -Q -W -X -k -l -s -u -v";
  return std::ranges::count(split(names, " "), name) != 0;
}

// Slurm joins the words with spaces and no quotes, so this stops at the first that may be the job's own.
std::vector<CommandOption> command_options(std::string_view line) {
  const std::vector<std::string_view> words = split(line, " ");
  std::vector<CommandOption> options;
  for (std::size_t next = 1; next < words.size() && words[next].size() > 1 && words[next].starts_with('-') &&
                             !words[next].starts_with("--wrap");
       ++next) {
    const std::string_view word = words[next];
    const std::size_t name_size = word.starts_with("--") ? std::min(word.find('='), word.size()) : 2;
    CommandOption& option = options.emplace_back(CommandOption{word.substr(0, name_size), word.substr(name_size)});
    if (option.value.empty() && !takes_no_word(option.name) && next + 1 < words.size() &&
        !words[next + 1].starts_with('-')) {
      option.value = words[++next];
    } else if (option.value.starts_with('=')) {
      option.value.remove_prefix(1);
    }
  }
  return options;
}

}  // namespace

bool is_submit_line(std::string_view text) {
  const std::string_view path = text.substr(0, text.find(' '));
  const std::string_view command = path.substr(path.rfind('/') + 1);
  return command == "sbatch" || command == "srun" || command == "salloc";
}

std::string predecessors_in(std::string_view dependency) {
  std::vector<std::string_view> ids;
  for (const std::string_view entry : split(dependency.find('?') == std::string_view::npos ? dependency : "", ",")) {
    const std::vector<std::string_view> parts = split(entry.substr(0, entry.find('(')), ":");
    const bool is_on_ends =
        parts.size() > 1 && (parts[0] == "afterok" || parts[0] == "afterany" || parts[0] == "afternotok");
    for (std::size_t index = 1; is_on_ends && index < parts.size(); ++index) {
      ids.push_back(parts[index].substr(0, parts[index].find("_*")));
    }
  }
  return fmt::to_string(fmt::join(ids, ","));
}

StatedOptions options_in_submit_line(std::string_view line, std::string_view partition) {
  StatedOptions stated;
  for (const auto& [name, value] : is_submit_line(line) ? command_options(line) : std::vector<CommandOption>()) {
    if (name == "--exclusive" && value.empty()) {
      stated.is_exclusive = true;
    } else if (name == "--mem-per-cpu") {
      stated.has_memory_per_cpu = true;
    } else if (name == "--nice") {
      stated.take("nice", value.empty() ? "100" : value);
    } else if ((name == "-p" || name == "--partition") &&
               (value == partition || std::ranges::count(split(value, ","), partition) != 0)) {
      stated.take("partitions", value);
    } else if (name == "-d" || name == "--dependency") {
      stated.take("after", predecessors_in(value));
    } else if ((name == "-a" || name == "--array") && value.find('%') != std::string_view::npos) {
      stated.take("array_limit", value.substr(value.find('%') + 1));
    }
  }
  return stated;
}

}  // namespace fairledger::sacct
