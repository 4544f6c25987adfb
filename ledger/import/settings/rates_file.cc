#include <fmt/format.h>

#include <sstream>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/import/input/toml_file.h"
#include "ledger/import/settings/settings.h"
#include "ledger/text/currency.h"

namespace fairledger {
namespace {

// Text, a number, a date or a time, as it reads.
std::string spelling_of(const toml::node& value) {
  if (const auto* const real = value.as_floating_point()) {
    return fmt::to_string(real->get());
  }
  std::ostringstream text;
  value.visit([&](const auto& each) { text << each; });
  return std::string(trim(value.is_string() ? value.value_or(std::string()) : text.str()));
}

class RatesReader {
 public:
  RatesReader(std::string path, Zone zone) : path_(std::move(path)), zone_(std::move(zone)) {}

  Rates read() {
    Rates rates;
    for (const auto& [key, value] : read_toml_file(path_)) {
      const std::string name = lowercase(key.str());
      if (name == "currency" && value.is_string()) {
        rates.currency = spelling_of(value);
        within(place_of(value), [&] { check_imported_name("currency", rates.currency); });
        rates.currency = is_currency_code(rates.currency) ? uppercase(rates.currency) : rates.currency;
      } else if (name == "rates" && value.is_table()) {
        add_prices(*value.as_table(), rates.prices);
      } else if (name == "rate" && value.is_array_of_tables()) {
        for (const toml::node& entry : *value.as_array()) {
          rates.entries.push_back(entry_in(*entry.as_table()));
        }
      } else {
        refuse("{}: unknown key {}; prices go under [rates], as in cpus = 0.04, or in a [[rate]]", place_of(value),
               quote(key.str()));
      }
    }
    if (rates.prices.empty() && rates.entries.empty()) {
      refuse("{}: there are no prices; they go under [rates], as in cpus = 0.04", path_);
    }
    // The order of two spellings of the key would be lost.
    if (!std::ranges::is_sorted(entry_lines_)) {
      refuse("{}: write every [[rate]] in the same letter case", path_);
    }
    return rates;
  }

 private:
  std::string place_of(const toml::node& node) const { return fmt::format("{}:{}", path_, node.source().begin.line); }

  void add_prices(const toml::table& table, std::map<Kind, Money>& prices) const {
    for (const auto& [key, value] : table) {
      within(place_of(value), [&, name = key.str(), text = spelling_of(value)] {
        const std::optional<Int128> price = parse_decimal(text, Money::decimals);
        if (!price || *price < 0 || *price > Rates::highest_price) {
          refuse("the rate of {} is {}, and not a number from 0 to 10^9, such as 0.04", quote(name), quote(text));
        }
        if (!prices.emplace(parse_resource_name(name), Money{*price}).second) {
          refuse("{} has a price already, under another name", quote(name));
        }
      });
    }
  }

  void take_condition(const std::string& key, const toml::node& value, RateEntry& entry) const {
    const std::string text = spelling_of(value);
    if (key == "from" || key == "to") {
      const Instant time = TimeParser(zone_).parse(text);
      entry.period = key == "from" ? Period{time, entry.period.to} : Period{entry.period.from, time};
      return;
    }
    if (key != "partition" && key != "qos" && key != "role" && key != "user" && key != "state" &&
        key != "node_feature") {
      refuse(
          "unknown key {}; a [[rate]] has prices = {{ cpus = 0.04 }}, and any of partition, qos, role, user, state, "
          "node_label, node_feature, from and to",
          quote(key));
    }
    if (!value.is_string() && !value.is_integer()) {
      refuse("{} must be one name in quotes; write a [[rate]] for each", key);
    }
    check_imported_name(key, text);
    if (key == "role") {
      check_role(text);
      entry.role = RoleId(text);
    } else if (key == "user") {
      entry.user = UserId(text);
    } else if (key == "state") {
      entry.state = Name(uppercase(text));
    } else if (key == "node_feature") {
      entry.node_feature = Name(lowercase(text));
    } else if (key == "qos") {
      entry.qos = Name(text);
    } else {
      entry.partition = Name(text);
    }
  }

  static std::map<Name, Name> node_labels_in(const toml::node& value) {
    const toml::table* const table = value.as_table();
    if (table == nullptr || table->empty() ||
        !std::all_of(table->begin(), table->end(), [](const auto& label) { return label.second.is_value(); })) {
      refuse(R"(node_label is a table, as in node_label = {{ pool = "spot" }}; a key with dots goes in quotes)");
    }
    std::map<Name, Name> labels;
    for (const auto& [key, text] : *table) {
      labels.emplace(imported<Name>("node_label", key.str()),
                     text.is_boolean() ? (text.value_or(false) ? "true" : "false") : spelling_of(text));
    }
    return labels;
  }

  RateEntry entry_in(const toml::table& table) {
    RateEntry entry;
    entry_lines_.push_back(table.source().begin.line);
    for (const auto& [key, value] : table) {
      const std::string name = lowercase(key.str());
      if (name == "prices" && value.is_table()) {
        add_prices(*value.as_table(), entry.prices);
      } else if (name == "node_label") {
        entry.node_labels = within(place_of(value), [&value = value] { return node_labels_in(value); });
      } else {
        within(place_of(value), [&, &value = value] { take_condition(name, value, entry); });
      }
    }
    if (entry.prices.empty()) {
      refuse("{}: this [[rate]] has no prices, as in prices = {{ cpus = 0.04 }}", place_of(table));
    }
    if (!entry.node_labels.empty() && !entry.node_feature.empty()) {
      refuse("{}: node_label is for Kubernetes and node_feature for Slurm, so no node has both", place_of(table));
    }
    if (entry.period.empty()) {
      refuse("{}: `to` must be after `from`; the period ends before it", place_of(table));
    }
    return entry;
  }

  std::string path_;
  Zone zone_;
  std::vector<toml::source_index> entry_lines_;
};

}  // namespace

Rates read_rates_in_zone(const std::string& path, const Zone& zone) { return RatesReader(path, zone).read(); }
Rates read_rates_file(const std::string& path) { return read_rates_in_zone(path, {}); }

}  // namespace fairledger
