#include "daemon/follow/slurm/sacct_query.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <random>

#include <absl/strings/str_split.h>
#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/slurm/sacct_fields.h"
#include "ledger/os/descriptor.h"
#include "ledger/text/time_text.h"

namespace fairledger::slurm {
namespace {

constexpr std::string_view job_columns =
    "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,Submit,Eligible,Start,End,Elapsed,Suspended,State,NNodes,"
    "NodeList,ReqTRES,AllocTRES,Timelimit,Priority,Reason,Reservation,ExitCode,TotalCPU,TRESUsageInTot,WCKey,JobName";

// sacct escapes nothing, so the delimiter has to be one that no text has. A tenant may see it with `ps`, but each query
// has its own, and those of one row are longer together than the 255 bytes that Slurm keeps of a name.
std::string random_delimiter() {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::random_device random;
  std::string delimiter(12, '|');
  std::generate(delimiter.begin() + 1, delimiter.end() - 1, [&] { return letters[random() % letters.size()]; });
  return delimiter;
}

std::optional<JobNumber> number_of_row(std::string_view line, std::string_view delimiter) {
  const std::size_t first = line.find(delimiter);
  line.remove_prefix(first == std::string_view::npos ? line.size() : first + delimiter.size());
  return job_number_in(line.substr(0, line.find(delimiter)));
}

std::vector<JobNumber> numbers_between_bars(std::string_view rows) {
  std::vector<JobNumber> numbers;
  for (const std::string_view line : split(rows, "\r\n")) {
    if (const std::optional<JobNumber> number = number_of_row(line, "|")) {
      numbers.push_back(*number);
    }
  }
  return numbers;
}

// Nothing unless it has a start and an end.
std::optional<Period> run_of_row(std::string_view line, std::string_view delimiter) {
  const auto start =
      static_cast<std::size_t>(std::ranges::count(job_columns.substr(0, job_columns.find("Start")), ','));
  const std::vector<std::string> cells = absl::StrSplit(std::string(line), std::string(delimiter));
  if (cells.size() <= start + 1 || sacct::is_blank(cells[start]) || sacct::is_blank(cells[start + 1])) {
    return std::nullopt;
  }
  try {
    return Period{TimeParser().parse(cells[start]), TimeParser().parse(cells[start + 1])};
  } catch (const Error&) {  // the import names such a row
    return std::nullopt;
  }
}

bool has_all_fields(std::string_view line) {
  return std::ranges::count(line, '|') >= std::ranges::count(job_columns, ',');
}

}  // namespace

std::vector<SlurmCommands::Words> SacctQuery::choices_of(const std::set<JobNumber>& numbers) {
  constexpr std::size_t at_once = 1000;
  std::vector<SlurmCommands::Words> choices;
  for (std::size_t count = 0; const JobNumber number : numbers) {
    if (count++ % at_once == 0) {
      choices.push_back({"-j", ""});
    }
    std::string& list = choices.back().back();
    list += fmt::format("{}{}", list.empty() ? "" : ",", static_cast<std::uint32_t>(number));
  }
  return choices;
}

SlurmCommands::Words SacctQuery::words_for(const SlurmCommands::Words& choice, std::string_view delimiter,
                                           bool with_columns) const {
  SlurmCommands::Words words{"sacct", "-M", cluster_, "-a", "-D", "-P", "--noconvert"};
  words.insert(words.end(), choice.begin(), choice.end());
  words.push_back(fmt::format("--delimiter={}", delimiter));
  if (with_columns) {
    words.insert(words.end(), {"-o", std::string(job_columns)});
  } else {
    words.emplace_back("-X");
  }
  return words;
}

SacctQuery::Answer SacctQuery::run_into(const std::filesystem::path& file, const SlurmCommands::Words& choice) const {
  const std::string delimiter = random_delimiter();
  commands_.run_into(file, words_for(choice, delimiter));
  Input input(file);
  std::optional<std::string_view> line = input.next_line();
  while (line && !line->starts_with("JobID|")) {
    line = input.next_line();
  }
  const bool has_header = line.has_value();
  const bool has_delimiter = line.value_or("").starts_with("JobID" + delimiter);
  Answer answer;
  std::vector<JobNumber>& numbers = answer.numbers;
  bool is_gathered = false;
  while ((line = input.next_line())) {
    if (const std::optional<JobNumber> number = number_of_row(*line, delimiter)) {
      numbers.push_back(*number);
      if (const std::optional<Period> run = run_of_row(*line, delimiter)) {
        answer.measured_runs.emplace_back(*number, *run);
      }
    } else {
      is_gathered = is_gathered || line->find(",vmem=") != std::string_view::npos;
    }
  }
  if (!is_gathered) {
    answer.measured_runs.clear();
  }
  if (!has_header || input.lacks_line_break()) {
    throw Error(Error::Kind::environment, "sacct printed no header, or broke off in mid-row; nothing was changed");
  }
  if (has_delimiter && !numbers.empty()) {
    options_.add_columns(file, words_for(choice, delimiter, /*with_columns=*/false), delimiter);
  }
  if (has_delimiter) {
    return answer;
  }
  drop_lines_of_names(file);
  return {numbers_between_bars(Input(file).rest())};
}

// Those that sacct also gives when it is asked for them apart from the rows just above.
std::set<JobNumber> SacctQuery::confirmed(const std::vector<JobNumber>& numbers) const {
  constexpr std::size_t most_rows_in_a_name = 4;
  std::array<std::set<JobNumber>, most_rows_in_a_name> groups;
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    groups.at(row % groups.size()).insert(numbers[row]);
  }
  std::set<JobNumber> found;
  for (const std::set<JobNumber>& group : groups) {
    for (const SlurmCommands::Words& choice : choices_of(group)) {
      std::ranges::copy_if(numbers_between_bars(commands_.output_of(words_for(choice, "|"))),
                           std::inserter(found, found.end()), [&](JobNumber number) { return group.contains(number); });
    }
  }
  return found;
}

// A site's wrapper around sacct may not pass the delimiter on. A line could then be the rest of a job's name.
void SacctQuery::drop_lines_of_names(const std::filesystem::path& file) const {
  const std::string answer(Input(file).rest());
  const std::vector<std::string_view> lines = split(std::string_view(answer).substr(answer.find("JobID|")), "\r\n");
  if (lines.size() <= 2) {
    return;
  }
  const std::set<JobNumber> known = confirmed(numbers_between_bars(answer));
  std::set<JobNumber> with_whole_row;
  std::string kept = fmt::format("{}\n", lines.front());
  for (const std::string_view line : lines) {
    const std::optional<JobNumber> number = number_of_row(line, "|");
    if (number && known.contains(*number) && (has_all_fields(line) || !with_whole_row.contains(*number))) {
      kept.append(line).push_back('\n');
      with_whole_row.insert(*number);
    }
  }
  Descriptor(file, O_WRONLY | O_TRUNC | O_CLOEXEC).write(kept);
}

}  // namespace fairledger::slurm
