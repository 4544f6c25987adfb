#include "ledger/import/kubernetes/objects/quantities.h"

#include "allocator/resource_text.h"

namespace fairledger::kubernetes {
namespace {

constexpr std::array<std::string_view, 2> gpu_names{"nvidia.com/gpu", "amd.com/gpu"};

// Any tenant can ask for more, and thousands of such pods must still add up.
constexpr Amount largest_amount = Amount::units(100'000'000'000);

bool is_in_bytes(std::string_view name) {
  return name == "memory" || name == "ephemeral-storage" || name.starts_with("hugepages-");
}

}  // namespace

Int128 parse_quantity(std::string_view text) {
  constexpr std::string_view decimal_prefixes = "num kMGTPE";
  constexpr std::string_view binary_prefixes = "KMGTPE";
  constexpr int guard_digits = 6;
  constexpr Int128 guard = 1'000'000;
  const std::string_view suffix = text.substr(text.find_last_of("0123456789.") + 1);
  const std::size_t decimal =
      suffix.size() > 1 ? std::string_view::npos : decimal_prefixes.find(suffix.empty() ? " " : suffix);
  const std::size_t binary =
      suffix.size() == 2 && suffix[1] == 'i' ? binary_prefixes.find(suffix[0]) : std::string_view::npos;
  const int exponent = decimal == std::string_view::npos ? 0 : 3 * static_cast<int>(decimal) - 9;
  std::optional<Int128> count =
      parse_decimal(text.substr(0, text.size() - suffix.size()), Amount::decimals + guard_digits + exponent);
  if (!count || *count < 0 || (decimal == std::string_view::npos && binary == std::string_view::npos)) {
    refuse("{} is not a quantity such as 250m or 1536Mi", quote(text));
  }
  for (std::size_t step = 0; binary != std::string_view::npos && step <= binary; ++step) {
    count = std::min(*count, Int128{1} << 100U) * 1024;
  }
  return (*count + guard - 1) / guard;
}

Quantities quantities_in(const Field& object) {
  Quantities quantities;
  object.for_each_member([&](std::string_view name, const Field& value) {
    quantities[name] = within(name, [&] { return parse_quantity(value.number_text()); });
  });
  return quantities;
}

Kind kind_named(std::string_view name) {
  if (name == "cpu") {
    return Kind::cpus();
  }
  if (name == "memory") {
    return Kind::mem();
  }
  if (name == "ephemeral-storage") {
    return Kind::disk();
  }
  return std::ranges::count(gpu_names, name) != 0 ? Kind::gpus() : parse_kind(name).plain();
}

Amount amount_of(std::string_view name, Int128 thousandths, Rounding rounding) {
  const Int128 unit = is_in_bytes(name) ? 1 << 20 : 1;
  const Int128 count = (thousandths + (rounding == Rounding::up ? unit - 1 : 0)) / unit;
  return Amount::thousandths(static_cast<std::int64_t>(std::min<Int128>(count, largest_amount.thousandths())));
}

Resources resources_of(const Quantities& quantities, Rounding rounding) {
  Resources resources;
  for (const auto& [name, count] : quantities) {
    resources.add(kind_named(name), amount_of(name, count, rounding));
  }
  return resources;
}

std::string_view gpu_vendor_in(const Quantities& quantities) {
  for (const std::string_view name : gpu_names) {
    if (const auto found = quantities.find(name); found != quantities.end() && found->second > 0) {
      return name.substr(0, name.find('.'));
    }
  }
  return "";
}

}  // namespace fairledger::kubernetes
