#include "allocator/resource_text.h"

#include <algorithm>
#include <vector>

#include "allocator/role_path.h"
#include "allocator/text.h"

namespace fairledger {
namespace {

constexpr std::string_view revocable_mark = "{REV}";

// The power of 1024 that turns a number with this unit into MiB.
std::optional<int> power_of_unit(std::string_view unit) {
  constexpr std::string_view prefixes = "bkmgtp";
  const std::string lower = lowercase(unit);
  const std::size_t prefix = prefixes.find(lower.front());
  const std::string_view rest = std::string_view(lower).substr(1);
  const bool ends_well = rest.empty() || (prefix > 0 && (rest == "b" || rest == "ib"));
  if (prefix == std::string_view::npos || !ends_well) {
    return std::nullopt;
  }
  return static_cast<int>(prefix) - 2;
}

// Semicolons part the entries, except inside a reservation: a role's name may be any text.
std::vector<std::string_view> split_entries(std::string_view text) {
  std::vector<std::string_view> entries;
  while (!text.empty()) {
    std::size_t from = 0;
    if (const std::size_t first = text.find_first_of("(:;"); first != std::string_view::npos && text[first] == '(') {
      from = std::min({text.find("):", first), text.find("){", first), text.find(") ", first)});
    }
    const std::size_t end = std::min(text.find(';', from), text.size());
    if (const std::string_view entry = trim(text.substr(0, end)); !entry.empty()) {
      entries.push_back(entry);
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return entries;
}

std::vector<Resource> parse_entries(std::string_view text) {
  std::vector<Resource> entries;
  for (const std::string_view entry : split_entries(text)) {
    const std::size_t colon = entry.rfind(':');
    if (colon == std::string_view::npos) {
      refuse("{} is not NAME:AMOUNT, as in \"cpus:4;mem:8GB\"", quote(entry));
    }
    const std::string_view value = trim(entry.substr(colon + 1));
    const Kind kind = parse_kind(entry.substr(0, colon));
    if ((value.starts_with('[') && value.ends_with(']')) || (value.starts_with('{') && value.ends_with('}'))) {
      continue;
    }
    if (std::ranges::count(entries, kind, &Resource::kind) != 0) {
      refuse("resource {} is given twice", quote(kind.text()));
    }
    if (entries.size() == max_kinds) {
      refuse("there are more than {} kinds of resource", max_kinds);
    }
    entries.push_back({kind, parse_amount(kind, value)});
  }
  return entries;
}

}  // namespace

Kind parse_kind(std::string_view text) {
  std::string_view rest = trim(text);
  const bool revocable = rest.ends_with(revocable_mark);
  rest.remove_suffix(revocable ? revocable_mark.size() : 0);
  std::string reservation;
  if (const std::size_t open = rest.find('('); open != std::string_view::npos && rest.ends_with(')')) {
    const std::string_view role = rest.substr(open + 1, rest.size() - open - 2);
    check_role(role);
    reservation = role == "*" ? "" : rest.substr(open);  // Mesos writes "(*)" for unreserved
    rest = rest.substr(0, open);
  }
  check_name("a resource's name", rest);
  if (rest.find_first_of("(){}[]:;,= ") != std::string_view::npos) {
    refuse("{} is not a resource's name; part resources with \";\", as in \"cpus:4;mem:8GB\"", quote(text));
  }
  const std::string lower = lowercase(rest);
  const bool standard = lower == "cpus" || lower == "mem" || lower == "disk" || lower == "gpus";
  return Kind(fmt::format("{}{}{}", standard ? lower : rest, reservation, revocable ? revocable_mark : ""));
}

Amount parse_amount(const Kind& kind, std::string_view text) {
  const std::size_t number_size = text.find_last_of("0123456789.") + 1;
  const std::string_view unit = trim(text.substr(number_size));
  // Guard digits keep "0.0001TB" from being rounded before it is scaled.
  const int guard_digits = unit.empty() ? 0 : 9;
  std::optional<Int128> count = parse_decimal(text.substr(0, number_size), Amount::decimals + guard_digits);
  const std::optional<int> power = unit.empty() ? 0 : power_of_unit(unit);
  if (!count || !power || (!unit.empty() && !kind.is_in_bytes())) {
    refuse("{} is not an amount of {}", quote(text), kind.text());
  }
  if (*count < 0) {
    refuse("the amount of {} is negative: {}", kind.text(), quote(text));
  }
  if (!unit.empty()) {
    constexpr Int128 guard = 1'000'000'000;
    const Int128 divisor = guard << (10 * std::max(-*power, 0));
    const Int128 bounded = *power > 0 ? std::min(*count, guard * Amount::max().thousandths()) : *count;
    count = ((bounded << (10 * std::max(*power, 0))) + divisor / 2) / divisor;
  }
  if (*count > Amount::max().thousandths()) {
    refuse("the amount of {} is too large: {} is above 10^15", kind.text(), quote(text));
  }
  return Amount::thousandths(static_cast<std::int64_t>(*count));
}

Resources parse_resources(std::string_view text) {
  Resources resources;
  for (const auto& [kind, amount] : parse_entries(text)) {
    resources.add(kind, amount);
  }
  return resources;
}

Ceiling parse_ceiling(std::string_view text) {
  Ceiling ceiling;
  for (const auto& [kind, amount] : parse_entries(text)) {
    if (!kind.is_plain()) {
      refuse("{} is reserved or revocable; give the name alone", quote(kind.text()));
    }
    ceiling.lower_to(kind, amount);
  }
  return ceiling;
}

std::string to_text(Amount amount) { return format_decimal(amount.thousandths(), Amount::decimals); }

std::string to_text(const Resources& resources) {
  std::string text;
  for (const auto& [kind, amount] : resources) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ";", kind.text(), to_text(amount));
  }
  return text;
}

}  // namespace fairledger
