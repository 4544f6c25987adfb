#include "daemon/follow/slurm/job_options.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>

#include "allocator/site/rules/features.h"
#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/slurm/submit_line.h"
#include "ledger/os/descriptor.h"

namespace fairledger::slurm {
namespace {

using Cells = std::vector<std::string>;

// The rows that have `count` cells, and begin with a job's number.
std::map<JobNumber, Cells> rows_from(const SlurmCommands& commands, const SlurmCommands::Words& words,
                                     std::string_view delimiter, std::size_t count) {
  std::string output;
  try {
    output = commands.output_of(words);
  } catch (const Error&) {  // as before 21.08, which has no SubmitLine
    return {};
  }
  std::map<JobNumber, Cells> rows;
  for (const std::string_view line : split(output, "\n")) {
    Cells cells = absl::StrSplit(std::string(line), std::string(delimiter));
    if (const std::optional<JobNumber> number = job_number_in(cells.front()); number && cells.size() == count) {
      rows[*number] = std::move(cells);
    }
  }
  return rows;
}

}  // namespace

JobOptionsSource::JobOptionsSource(const SlurmCommands& commands) : commands_(commands) {
  for (const auto& [number, cells] : rows_from(commands, {"squeue", "-a", "-h", "-o", "%A|%T|%P|%y|%E|%K"}, "|", 6)) {
    StatedOptions& stated = queued_[number];
    if (cells[1] == "PENDING") {  // one that runs shows only where it does
      stated.take("partitions", cells[2]);
    }
    stated.take("nice", cells[3]);
    stated.take("after", sacct::predecessors_in(cells[4]));
    if (const std::size_t mark = cells[5].find('%'); mark != std::string::npos) {
      stated.take("array_limit", std::string_view(cells[5]).substr(mark + 1));
    }
  }
}

void JobOptionsSource::add_columns(const std::filesystem::path& file, SlurmCommands::Words sacct,
                                   std::string_view delimiter) const {
  sacct.insert(sacct.end(), {"-n", "-o", "JobIDRaw,Partition,Constraints,SubmitLine"});
  const std::map<JobNumber, Cells> rows = rows_from(commands_, sacct, delimiter, 4);
  const auto cells_of = [&](JobNumber number) {
    StatedOptions stated = queued_.contains(number) ? queued_.at(number) : StatedOptions();
    const Cells cells = rows.contains(number) ? rows.at(number) : Cells(4);
    stated.complete_from(sacct::options_in_submit_line(cells[3], cells[1]));
    return fmt::format("{}{}{}", site::is_feature_expression(cells[2]) ? cells[2] : "", delimiter, stated.text());
  };
  std::string text;
  Input input(file);
  while (const std::optional<std::string_view> line = input.next_line()) {
    // After JobID and JobIDRaw. A line without them is the header, or the rest of a text with a line break.
    const std::size_t first = line->find(delimiter);
    const std::size_t second =
        first == std::string_view::npos ? first : line->find(delimiter, first + delimiter.size());
    const std::string_view ids = line->substr(0, second);
    const std::optional<JobNumber> number =
        second == std::string_view::npos ? std::nullopt : job_number_in(ids.substr(first + delimiter.size()));
    const bool is_step = second != std::string_view::npos && !number && !text.empty() && ids.find('.') < first &&
                         ids.find_first_not_of("0123456789_+") == ids.find('.');
    if (is_step) {
      text += fmt::format("{}{}{}{}", ids, delimiter, delimiter, line->substr(second));
    } else if (number || (text.empty() && second != std::string_view::npos)) {
      text += fmt::format("{}{}{}{}", ids, delimiter,
                          number ? cells_of(*number) : fmt::format("Constraints{}StatedOptions", delimiter),
                          line->substr(second));
    } else {
      text += *line;
    }
    text += '\n';
  }
  Descriptor(file, O_WRONLY | O_TRUNC | O_CLOEXEC).write(text);
}

}  // namespace fairledger::slurm
