#include "ledger/text/amount_text.h"

#include <fmt/format.h>

#include <cmath>

namespace fairledger {
namespace {

Int128 per_unit(const Kind& kind) { return Amount::units(kind.is_in_bytes() ? 1024 : 1).thousandths(); }

// Fewer decimals for larger numbers, and enough that a small one does not read as 0.
std::string readable(Int128 count, Int128 unit) {
  const Int128 size = count < 0 ? -count : count;
  return format_number(count, unit, size >= 100 * unit ? 0 : size >= 10 * unit ? 1 : size * 10 >= unit ? 2 : 4);
}

std::string unit_of(const Kind& kind, std::string_view suffix, bool is_one = false) {
  const Kind name = kind.plain();
  const std::string_view mark = kind.text().substr(name.text().size());
  if (kind.is_in_bytes()) {
    return fmt::format("GB{} of {}{}", suffix, name == Kind::mem() ? "memory" : "disk", mark);
  }
  if (name == Kind::cpus() || name == Kind::gpus()) {
    return fmt::format("{}{}{}", name == Kind::cpus() ? "CPU" : "GPU", suffix.empty() && !is_one ? "s" : suffix, mark);
  }
  return is_one && kind.text() == "pods" ? "pod" : fmt::format("{}{}", kind.text(), suffix);
}

std::string describe_each(const auto& amounts) {
  std::vector<std::string> parts;
  parts.reserve(amounts.size());
  for (const auto& [kind, amount] : amounts) {
    parts.push_back(describe(kind, amount));
  }
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

std::string format_number(Int128 numerator, Int128 denominator, int decimals) {
  const auto scale = static_cast<Int128>(std::pow(10, decimals));
  const Int128 size = numerator < 0 ? -numerator : numerator;
  const Int128 rounded = size / denominator * scale + (size % denominator * scale + denominator / 2) / denominator;
  std::string text = format_decimal(rounded, decimals);
  for (std::size_t end = std::min(text.find('.'), text.size()); end > 3;) {
    end -= 3;
    text.insert(end, ",");
  }
  return numerator < 0 && rounded != 0 ? "-" + text : text;
}

std::string hours_unit(const Kind& name) { return unit_of(name, "-hours"); }

std::string hours_number(const Kind& name, AmountTime total) {
  return readable(total.count, per_unit(name) * Duration(std::chrono::hours(1)).count());
}

std::string describe(const ResourceTime& totals) {
  std::vector<std::string> parts;
  for (const auto& [name, total] : totals) {
    parts.push_back(fmt::format("{} {}", hours_number(name, total), hours_unit(name)));
  }
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

std::string describe(const Kind& kind, Amount amount) { return describe(kind, AmountSum{amount.thousandths()}); }

std::string describe(const Kind& kind, AmountSum amount) {
  return fmt::format("{} {}", readable(amount.thousandths, per_unit(kind)),
                     unit_of(kind, "", amount.thousandths == Amount::units(1).thousandths()));
}

std::string describe(const Resources& amounts) { return describe_each(amounts); }
std::string describe(const ResourceSums& amounts) { return describe_each(amounts); }

std::string in_cents(Money money) {
  const Int128 cents = rounded_to_cents(money).billionths / Money::cent;
  const Int128 size = cents < 0 ? -cents : cents;
  return fmt::format("{}{}.{:02}", cents < 0 ? "-" : "", format_number(size / 100), static_cast<int>(size % 100));
}

std::string format_percent(double part) { return fmt::format("{:.1f}%", 100 * part); }

}  // namespace fairledger
