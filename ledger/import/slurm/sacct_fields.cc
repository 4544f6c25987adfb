#include "ledger/import/slurm/sacct_fields.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <span>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/site/rules/features.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/slurm/submit_line.h"

namespace fairledger::sacct {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// Slurm keeps memory in whole MB, so a fraction of one is left over from rounding.
Amount parse_memory(std::string_view text, bool exact) {
  const Amount amount = parse_amount(Kind::mem(), text);
  if (exact && amount != amount.rounded_up_to_unit() && !text.ends_with('K')) {
    throw BadFile(fmt::format("memory {} was rounded, as sacct's --units does; {}", quote(text), advice));
  }
  return amount;
}

bool is_free_text(std::string_view column) {
  return is_one_of(column, {"jobname", "submitline", "comment", "admincomment", "systemcomment", "constraints",
                            "workdir", "wckey", "extra", "stdin", "stdout", "stderr"});
}

// Whether the cell could be of this column. It only has to tell a shifted row from a true one.
bool could_be(std::string_view column, std::string_view cell) {
  if (is_one_of(column, {"submit", "eligible", "start", "end"})) {
    return !cell.empty() && (is_blank(cell) || (cell.size() >= 9 && has_only(cell, "0123456789-:T+Z/. ")));
  }
  if (is_one_of(column, {"elapsed", "suspended", "cputime", "usercpu", "systemcpu", "totalcpu", "exitcode"})) {
    return cell.find(':') != std::string_view::npos && has_only(cell, "0123456789-:.");
  }
  if (is_one_of(column, {"jobid", "jobidraw", "ncpus", "alloccpus", "nnodes"})) {
    return !cell.empty() && has_only(cell.substr(0, 1), "0123456789");
  }
  if (is_one_of(column, {"uid", "gid", "elapsedraw"})) {
    return has_only(cell, "0123456789");
  }
  if (is_one_of(column, {"alloctres", "reqtres"})) {
    return cell.empty() || cell.find('=') != std::string_view::npos;
  }
  return column != "state" ||
         (!cell.empty() && has_only(cell.substr(0, cell.find(' ')), "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"));
}

bool has_text_among_first(const std::vector<std::string>& names, std::size_t fields) {
  return std::ranges::any_of(std::span(names).first(fields), is_free_text);
}

// Tries every way to give the surplus fields to the columns of free text.
class SurplusBarSearch {
 public:
  SurplusBarSearch(const Table::Fields& row, const std::vector<std::string>& names,
                   const std::vector<std::size_t>& used)
      : row_(row), names_(names), used_(used), trial_(names.size()) {
    place(0, 0);
  }

  std::optional<Table::Fields> only_way() const {
    if (readings_.size() != 1 || steps_ >= most_steps) {
      return std::nullopt;
    }
    Table::Fields row = found_;
    for (const std::size_t column : {constraints_, submit_line_}) {
      if (column < row.size()) {
        row[column] = likeliest_[column];
      }
    }
    return row;
  }

 private:
  static constexpr int most_steps = 1'000'000;

  std::size_t column_of(std::string_view name) const {
    return static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
  }

  // A command begins with its name, and a bar is far commoner in a constraint than in a job's name.
  auto likelihood(const Table::Fields& row) const {
    const std::string_view features = constraints_ < row.size() ? row[constraints_] : "";
    const bool is_expression = site::is_feature_expression(features);
    return std::tuple(submit_line_ < row.size() && is_submit_line(row[submit_line_]), is_expression || features.empty(),
                      is_expression ? features.size() : 0);
  }

  void place(std::size_t column, std::size_t field) {
    if (column == names_.size()) {
      if (field == row_.size() || (field + 1 == row_.size() && row_.back().empty())) {  // `sacct -p` ends with a bar
        Table::Fields reading;
        std::ranges::transform(used_, std::back_inserter(reading), [&](std::size_t index) { return trial_[index]; });
        readings_.insert(reading);
        for (std::size_t index = 0; index < found_.size(); ++index) {
          found_[index] = found_[index] == trial_[index] ? found_[index] : "";
        }
        if (found_.empty() || likelihood(trial_) > likelihood(likeliest_)) {
          likeliest_ = trial_;
        }
        if (found_.empty()) {
          found_ = trial_;
        }
      }
      return;
    }
    if (++steps_ >= most_steps || !could_be(names_[column], row_[field])) {
      return;
    }
    trial_[column] = row_[field];
    const std::size_t surplus = (row_.size() - field) - (names_.size() - column);
    for (std::size_t extra = 0; extra <= (is_free_text(names_[column]) ? surplus : 0); ++extra) {
      if (extra > 0) {  // the fields lie in one line
        trial_[column] = {row_[field].begin(), row_[field + extra].end()};
      }
      place(column + 1, field + 1 + extra);
    }
  }

  const Table::Fields& row_;
  const std::vector<std::string>& names_;
  const std::vector<std::size_t>& used_;
  Table::Fields trial_;
  Table::Fields found_;
  Table::Fields likeliest_;
  std::size_t constraints_ = column_of("constraints");
  std::size_t submit_line_ = column_of("submitline");
  std::set<Table::Fields> readings_;
  int steps_ = 0;
};

}  // namespace

std::int64_t parse_count(std::string_view what, std::string_view cell) {
  // Without --noconvert, sacct writes 2048 as 2K.
  const bool in_kibi = cell.ends_with('K');
  const std::optional<Int128> thousandths = parse_decimal(cell.substr(0, cell.size() - (in_kibi ? 1 : 0)), 3);
  if (!thousandths || *thousandths < 0 || *thousandths > Int128{1'000'000'000'000'000}) {
    refuse("{} is {}, and not a count", what, quote(cell));
  }
  const Int128 count = *thousandths * (in_kibi ? 1024 : 1);
  if (count % 1000 != 0) {
    refuse("{} is {}, and not a whole number; {}", what, quote(cell), advice);
  }
  return static_cast<std::int64_t>(count / 1000);
}

Ceiling parse_every_tres(std::string_view cell, bool exact) {
  Ceiling amounts;
  std::optional<Amount> typed_gpus;
  for (const std::string_view entry : split(cell, ",")) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) {
      refuse("{} is not NAME=AMOUNT", quote(entry));
    }
    check_imported_name("a TRES", entry);
    const std::string_view name = entry.substr(0, equals);
    const std::string_view value = entry.substr(equals + 1);
    const Kind kind = slurm::kind_of_tres(name);
    if (kind == Kind::mem()) {
      amounts.lower_to(kind, parse_memory(value, exact));
    } else if (kind == Kind::cpus() || kind == Kind::gpus() || kind == nodes_kind() || is_gpu_type(kind)) {
      amounts.lower_to(kind, Amount::units(parse_count(name, value)));
    } else if (!is_measurement(kind) || (value.size() < 16 && !value.starts_with('-') && !value.ends_with('E'))) {
      amounts.lower_to(kind, slurm::parse_tres_amount(kind, value));  // else it is Slurm's mark for "not measured"
    }
    if (is_gpu_type(kind)) {
      typed_gpus = std::min(typed_gpus.value_or(Amount()) + *amounts[kind], Amount::max());
    }
  }
  if (typed_gpus && !amounts[Kind::gpus()]) {  // beside the untyped entry, they only break it down
    amounts.lower_to(Kind::gpus(), *typed_gpus);
  }
  if (std::distance(amounts.begin(), amounts.end()) > 256) {
    refuse("there are more than 256 TRES");
  }
  return amounts;
}

bool looks_whole(std::string_view column, std::string_view cell) {
  if (is_one_of(column, {"submit", "eligible", "start", "end"})) {
    return !cell.empty() && (is_blank(cell) || (has_only(cell, "0123456789") ? cell.size() >= 10 : cell.size() >= 19));
  }
  if (is_one_of(column, {"elapsed", "suspended", "timelimit"})) {
    return !cell.empty() &&
           (is_blank(cell) || (std::ranges::count(cell, ':') == 2 && cell.rfind(':') + 3 == cell.size()));
  }
  if (is_one_of(column, {"alloctres", "reqtres"})) {  // Slurm sorts these two after the others that a bill goes by
    const std::string_view last = cell.substr(cell.rfind(',') + 1);
    return last.starts_with("node=") ? last.size() > 5 : last.starts_with("mem=") && last.back() >= 'A';
  }
  if (column == "state") {
    return is_one_of(cell.substr(0, cell.find(' ')),
                     {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY",
                      "PENDING", "PREEMPTED", "REQUEUED", "RESIZING", "REVOKED", "RUNNING", "SUSPENDED", "TIMEOUT"});
  }
  return is_free_text(column) || is_one_of(column, {"priority", "reason", "reservation"});
}

namespace {

// No text holds the separator, so counting it tells where a row ends.
Table::Continues continuation_by_count(const std::vector<std::string>& names, const std::string& separator) {
  const auto separators_in = [separator](std::string_view text) {
    std::size_t count = 0;
    for (std::size_t at = 0; (at = text.find(separator, at)) != std::string_view::npos; at += separator.size()) {
      ++count;
    }
    return count;
  };
  // Slurm keeps 255 bytes of a name. A longer line is of a dump with another separator, and must not pass for text.
  const std::size_t longest_text = names.back() == "jobname" ? 255 : std::size_t{1} << 16U;
  return [=, ends_in_text = is_free_text(names.back()), in_a_row = names.size() - 1](std::string_view row,
                                                                                     std::string_view next_line) {
    if (next_line.find(separator) != std::string_view::npos) {
      return separators_in(row) + separators_in(next_line) <= in_a_row;
    }
    return separators_in(row) < in_a_row || (ends_in_text && next_line.size() <= longest_text);
  };
}

}  // namespace

Table::Continues continuation_test(const Table& table) {
  const std::vector<std::string>& names = table.names();
  if (!table.long_separator().empty()) {
    return continuation_by_count(names, table.long_separator());
  }
  const auto first_text = std::ranges::find_if(names, is_free_text);
  if (first_text == names.end()) {
    return {};
  }
  // A row that is cut short must not pass for text, so two fields that fit are enough.
  const auto told_by = static_cast<std::size_t>(std::min<std::ptrdiff_t>(first_text - names.begin(), 2));
  const auto begins_a_row = [names, told_by](std::string_view line) {
    for (std::size_t column = 0; column < told_by; ++column) {
      const std::size_t bar = line.find('|');
      const std::string_view cell = trim(line.substr(0, bar));
      if (bar == std::string_view::npos ||
          (!could_be(names[column], cell) && Table::column_key(cell) != names[column])) {
        return false;
      }
      line.remove_prefix(bar + 1);
    }
    return true;
  };
  const bool ends_in_text = is_free_text(names.back());
  const bool begins_with_id = names.front() == "jobid" || names.front() == "jobidraw";
  return [=](std::string_view row, std::string_view next_line) {
    const bool next_is_a_row = begins_a_row(next_line);
    if (begins_with_id && next_is_a_row) {
      return false;
    }
    const auto fields = static_cast<std::size_t>(std::ranges::count(row, '|')) + 1;
    if (fields < names.size()) {
      return has_text_among_first(names, fields);
    }
    // The last text may go on. So may an earlier one with bars of its own, if the next line is no whole row.
    const bool next_is_whole = std::ranges::count(next_line, '|') + 1 >= std::ssize(names);
    return begins_with_id ? ends_in_text || !trim(next_line).empty() : ends_in_text && !next_is_whole;
  };
}

Amount parse_requested_memory(std::string_view cell, std::int64_t cpus, std::optional<std::int64_t> nodes) {
  const char per = cell.back();
  const bool has_mark = per == 'c' || per == 'n' || per == '?';
  Amount amount = parse_memory(cell.substr(0, cell.size() - (has_mark ? 1 : 0)), /*exact=*/true);
  // Some versions leak the bit that marks memory as per core, and then print the wrong letter.
  constexpr Amount per_core_bit = Amount::units(std::int64_t{1} << 31U);
  const bool leaked = per == 'n' && amount >= per_core_bit;
  amount -= leaked ? per_core_bit : Amount();
  if (per == 'n' && !leaked && !nodes && !amount.is_zero()) {
    throw BadFile(fmt::format("memory {} is for each node, and the dump has no NNodes; {}", quote(cell), advice));
  }
  const std::int64_t times = per == 'c' || leaked ? cpus : per == 'n' ? nodes.value_or(1) : 1;
  return (Resources{{Kind::mem(), amount}} * times)[Kind::mem()];
}

void mend_row(Table::Fields& row, const std::vector<std::string>& names, const std::vector<std::size_t>& used) {
  std::optional<Table::Fields> mended = SurplusBarSearch(row, names, used).only_way();
  if (!mended) {
    refuse("the row has {} fields and the header {}, and it is unclear which of them hold a \"|\"; {}", row.size(),
           names.size(), advice);
  }
  row = *std::move(mended);
}

}  // namespace fairledger::sacct
