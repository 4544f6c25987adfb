#include "allocator/site/spelling/values.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <set>

#include "allocator/event.h"
#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger::slurm {
namespace {

std::optional<std::int64_t> digits_in(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional<std::int64_t>(number) : std::nullopt;
}

// At the commas that lie outside brackets.
std::vector<std::string_view> split_outside(std::string_view text, char open, char close) {
  std::vector<std::string_view> parts;
  bool is_inside = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && !is_inside)) {
      if (const std::string_view part = trim(text.substr(start, i - start)); !part.empty()) {
        parts.push_back(part);
      }
      start = i + 1;
    } else if (text[i] == open || text[i] == close) {
      is_inside = text[i] == open;
    }
  }
  return parts;
}

void expand_into(const std::string& prefix, std::string_view rest, std::vector<std::string>& names) {
  const std::size_t open = rest.find('[');
  const std::size_t close = rest.find(']');
  if (open == std::string_view::npos && close == std::string_view::npos) {
    if (std::ssize(names) == max_agents) {
      refuse("it names more than {} nodes", max_agents);
    }
    names.push_back(prefix + std::string(rest));
    return;
  }
  if (close == std::string_view::npos || close <= open + 1 || open == std::string_view::npos) {
    refuse("its brackets do not match, or are empty");
  }
  const std::vector<std::string_view> ranges = split(rest.substr(open + 1, close - open - 1), ",");
  if (ranges.empty()) {
    refuse("its brackets are empty");
  }
  for (const std::string_view range : ranges) {
    const std::string_view low = range.substr(0, range.find('-'));
    const std::optional<std::int64_t> first = digits_in(low);
    const std::optional<std::int64_t> last = digits_in(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first) {
      refuse("{} is not a range such as 01-04", quote(range));
    }
    for (std::int64_t number = *first; number <= *last; ++number) {
      expand_into(fmt::format("{}{}{:0{}}", prefix, rest.substr(0, open), number, low.size()), rest.substr(close + 1),
                  names);
    }
  }
}

std::string ranges_text(const std::set<std::int64_t>& numbers, std::size_t width) {
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const std::int64_t first = *next;
    std::int64_t last = first;
    for (++next; next != numbers.end() && *next == last + 1; ++next) {
      ++last;
    }
    ranges.push_back(first == last ? fmt::format("{:0{}}", first, width)
                                   : fmt::format("{:0{}}-{:0{}}", first, width, last, width));
  }
  return numbers.size() == 1 ? ranges.front() : fmt::format("[{}]", fmt::join(ranges, ","));
}

}  // namespace

bool is_unset(std::string_view text) {
  const std::string word = lowercase(trim(text));
  return word.empty() || word == "unlimited" || word == "infinite" || word == "none" || word == "n/a" ||
         word == "(null)" || word == "-1";
}

Duration parse_time(std::string_view text) {
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::string_view clock = text.substr(has_days ? dash + 1 : 0);
  const std::vector<std::string_view> parts = split(clock, ":");
  const std::optional<std::int64_t> days = has_days ? digits_in(text.substr(0, dash)) : 0;
  bool is_valid =
      days && !parts.empty() && parts.size() <= 3 && std::ranges::count(clock, ':') + 1 == std::ssize(parts);
  std::int64_t seconds = days.value_or(0) * 86400;
  std::int64_t unit = has_days || parts.size() == 3 ? 3600 : 60;
  for (const std::string_view part : parts) {
    is_valid &= digits_in(part).has_value();
    seconds += digits_in(part).value_or(0) * unit;
    unit /= 60;
  }
  if (!is_valid || seconds > longest_duration / std::chrono::seconds(1)) {
    refuse("{} is not one of Slurm's times, such as 30 (minutes), 12:00:00 or 14-0", quote(text));
  }
  return std::chrono::seconds(seconds);
}

std::string time_text(Duration time) {
  const std::int64_t seconds = time / std::chrono::seconds(1);
  const std::string clock = fmt::format("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
  return seconds < 86400 ? clock : fmt::format("{}-{}", seconds / 86400, clock);
}

Kind kind_of_tres(std::string_view name) {
  std::string text = lowercase(trim(name));
  std::ranges::replace(text, ':', '/');
  if (text == "cpu" || text == "node") {
    text += 's';
  } else if (text == "gres/gpu" || text.starts_with("gres/gpu/")) {
    text.replace(0, std::string_view("gres/gpu").size(), "gpus");
  }
  const Kind kind = parse_kind(text);
  if (!kind.is_plain()) {
    refuse("{} is not the name of a TRES", quote(name));
  }
  return kind;
}

Amount parse_tres_amount(const Kind& kind, std::string_view text) {
  text = trim(text);
  if (kind == Kind::mem() || kind.text().starts_with("bb/")) {
    return parse_amount(Kind::mem(), text);
  }
  const std::size_t power = text.empty() ? 0 : std::string_view("kmgtp").find(static_cast<char>(text.back() | ' ')) + 1;
  std::optional<Int128> thousandths = parse_decimal(text.substr(0, text.size() - (power > 0 ? 1 : 0)), 3);
  if (!thousandths || *thousandths < 0 || *thousandths > Amount::max().thousandths() >> (10 * power)) {
    refuse("{} is {}, and not a count", kind.text(), quote(text));
  }
  return Amount::thousandths(static_cast<std::int64_t>(*thousandths << (10 * power)));
}

Ceiling parse_tres_limits(std::string_view text) {
  Ceiling limits;
  for (const std::string_view entry : split(text, ",")) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) {
      refuse("{} is not NAME=AMOUNT, as in cpu=100,gres/gpu=4", quote(entry));
    }
    const Kind kind = kind_of_tres(entry.substr(0, equals));
    if (const std::string_view amount = trim(entry.substr(equals + 1)); amount != "-1") {
      limits.lower_to(kind, parse_tres_amount(kind, amount));
    }
  }
  return limits;
}

std::string tres_text(const Ceiling& limits) {
  std::vector<std::string> entries;
  for (const auto& [kind, amount] : limits) {
    std::string name(kind.text());
    if (kind == Kind::cpus() || kind == nodes_kind()) {
      name.pop_back();
    } else if (kind == Kind::gpus()) {
      name = "gres/gpu";
    } else if (is_gpu_type(kind)) {
      name = fmt::format("gres/gpu:{}", gpu_type_of(kind));
    }
    entries.push_back(fmt::format("{}={}{}", name, to_text(amount), kind == Kind::mem() ? "M" : ""));
  }
  return fmt::to_string(fmt::join(entries, ","));
}

Resources parse_gres(std::string_view text) {
  Resources resources;
  const auto add = [&](const Kind& kind, Amount count) {
    resources.add(kind, std::min(count, Amount::max() - resources[kind]));
  };
  for (const std::string_view entry : split_outside(is_unset(text) ? "" : text, '(', ')')) {
    const std::string plain = lowercase(entry.substr(0, entry.find('(')));
    std::vector<std::string_view> parts =
        split(plain.starts_with("gres/") ? std::string_view(plain).substr(5) : plain, ":=");
    if (parts.empty()) {
      refuse("{} is not a GRES such as gpu:a100:4", quote(entry));
    }
    if (std::ranges::count(parts, "no_consume") != 0) {
      continue;
    }
    const Kind kind = kind_of_tres(fmt::format("gres/{}", parts.front()));
    Amount count = Amount::units(1);
    const std::string_view last = parts.back();
    const bool ends_in_count =
        digits_in(last) || (std::string_view("kmgtp").find(last.back()) != std::string_view::npos &&
                            digits_in(last.substr(0, last.size() - 1)));
    if (parts.size() > 1 && ends_in_count) {
      const bool is_past_bound = last.back() == 'p';  // as local disks may be, which are counted in bytes
      count = is_past_bound ? Amount::max() : parse_tres_amount(kind, last);
      parts.pop_back();
    }
    add(kind, count);
    if (parts.size() > 1) {
      add(kind_of_tres(fmt::format("gres/{}:{}", parts[0], parts[1])), count);
    }
  }
  return resources;
}

std::vector<std::string> expand_hosts(std::string_view list) {
  check_name("a list of nodes", list.substr(0, max_name_bytes));
  std::vector<std::string> names;
  within("the list of nodes " + quote(list), [&] {
    for (const std::string_view pattern : split_outside(list, '[', ']')) {
      check_name("a name", pattern.substr(0, pattern.find('[') + 1).empty() ? pattern : "-");
      if (std::ranges::count(pattern, '[') > 8) {
        refuse("a name has more than 8 ranges");
      }
      expand_into("", pattern, names);
    }
  });
  return names;
}

std::string compress_hosts(const std::vector<std::string>& names) {
  // By prefix and number of digits. A name that ends in no number has none.
  std::map<std::pair<std::string, std::size_t>, std::set<std::int64_t>> groups;
  for (const std::string& name : names) {
    const std::size_t digits_from = name.find_last_not_of("0123456789") + 1;
    if (const std::optional<std::int64_t> number = digits_in(std::string_view(name).substr(digits_from))) {
      groups[{name.substr(0, digits_from), name.size() - digits_from}].insert(*number);
    } else {
      groups.try_emplace({name, 0});
    }
  }
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const auto& [key, numbers] : groups) {
    parts.push_back(numbers.empty() ? key.first : key.first + ranges_text(numbers, key.second));
  }
  return fmt::to_string(fmt::join(parts, ","));
}

}  // namespace fairledger::slurm
