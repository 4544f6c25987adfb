#include "allocator/constraints.h"

#include <charconv>
#include "allocator/text.h"

namespace fairledger {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

// The parts may be empty, as a label's value may.
template <class Test>
bool any_part(std::string_view text, char separator, Test test) {
  for (std::size_t end = 0; end != nowhere; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    if (test(text.substr(0, end))) {
      return true;
    }
  }
  return false;
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

bool is_requirement(std::string_view word) { return !word.empty() && word.front() != '~' && word.front() != '#'; }

bool is_met(std::string_view requirement, const NodeLabels& labels) {
  if (requirement.starts_with('!')) {
    return !labels.label(requirement.substr(1));
  }
  const std::size_t sign = requirement.find_first_of("!=<>");
  const std::optional<std::string_view> value = labels.label(requirement.substr(0, sign));
  if (sign == nowhere) {
    return value.has_value();
  }
  const auto is_among = [&](std::string_view list) {
    return value && any_part(list, ',', [&](std::string_view each) { return each == *value; });
  };
  const std::string_view rest = requirement.substr(sign + 1);
  if (requirement[sign] == '=') {
    return is_among(rest);
  }
  if (requirement[sign] == '!') {
    return !is_among(rest.substr(rest.starts_with('=') ? 1 : 0));
  }
  const std::optional<std::int64_t> have = whole_number(value.value_or(""));
  const std::optional<std::int64_t> bound = whole_number(rest);
  return have && bound && (requirement[sign] == '>' ? *have > *bound : *have < *bound);
}

// "~key=value:Effect", which is also a toleration's form. There, a part that is missing matches all.
struct Taint {
  static Taint from(std::string_view word) {
    const std::size_t colon = word.find(':');
    const std::string_view pair = word.substr(0, colon).substr(1);
    const std::size_t equals = pair.find('=');
    return {pair.substr(0, equals), equals == nowhere ? std::nullopt : std::optional(pair.substr(equals + 1)),
            colon == nowhere ? "" : word.substr(colon + 1)};
  }
  bool tolerates(const Taint& taint) const {
    return (key.empty() || key == taint.key) && (!value || *value == taint.value.value_or("")) &&
           (effect.empty() || effect == taint.effect);
  }

  std::string_view key;
  std::optional<std::string_view> value;
  std::string_view effect;
};

bool meets_all(std::string_view words, const NodeLabels& labels) {
  return !any_part(words, ' ', [&](std::string_view word) { return is_requirement(word) && !is_met(word, labels); });
}

}  // namespace

std::optional<std::string_view> NodeLabels::label(std::string_view key) const {
  std::optional<std::string_view> value;
  any_part(text_, ' ', [&](std::string_view word) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) {
      value = word.substr(key.size() + 1);
    }
    return value.has_value();
  });
  return value;
}

bool NodeConstraints::admit(const NodeLabels& labels) const {
  const auto is_untolerated = [&](std::string_view trait) {
    return trait.starts_with('~') && !any_part(text_, ' ', [&](std::string_view word) {
             return word.starts_with('~') && Taint::from(word).tolerates(Taint::from(trait));
           });
  };
  return are_met_by(labels) && !any_part(labels.text(), ' ', is_untolerated);
}

bool NodeConstraints::are_met_by(const NodeLabels& labels) const {
  const auto is_met_alternative = [&](std::string_view words) {
    return any_part(words, ' ', is_requirement) && meets_all(words, labels);
  };
  const std::size_t bar = text_.find('|');
  return labels.empty() || (meets_all(text().substr(0, bar), labels) &&
                            (bar == nowhere || any_part(text().substr(bar + 1), '|', is_met_alternative)));
}

NodeConstraints NodeConstraints::with(const NodeConstraints& more) const {
  return NodeConstraints(more.text_ + (empty() || more.empty() ? "" : " ") + text_);
}

NodeConstraints NodeConstraints::only_about(const NodeLabels& labels) const {
  const auto kept_of = [&](std::string_view words) {
    std::string kept;
    for (const std::string_view word : split(words, " ")) {
      const std::string_view key = word.substr(word.starts_with('!') ? 1 : 0);
      if (!is_requirement(word) || labels.label(key.substr(0, key.find_first_of("!=<>")))) {
        kept.append(" ").append(word);
      }
    }
    return kept;
  };
  const std::size_t bar = std::min(text_.find('|'), text_.size());
  const std::string common = kept_of(text().substr(0, bar));
  std::string alternatives;
  for (const std::string_view words : split(text().substr(bar), "|")) {
    const std::string kept = kept_of(words);
    if (kept.empty()) {
      return NodeConstraints(common);
    }
    alternatives += " |" + kept;
  }
  return NodeConstraints(common + alternatives);
}

bool NodeConstraints::has_requirements() const { return any_part(text_, ' ', is_requirement); }

// "#TCP/80" is on every address, and "#TCP/80@10.0.0.1" on one.
bool NodeConstraints::shares_a_port_with(const NodeConstraints& other) const {
  const auto port_of = [](std::string_view word) { return word.substr(0, word.find('@')); };
  return other.has_ports() && any_part(text_, ' ', [&](std::string_view own) {
           return own.starts_with('#') && any_part(other.text_, ' ', [&](std::string_view word) {
                    return own == word || port_of(own) == word || own == port_of(word);
                  });
         });
}

}  // namespace fairledger
