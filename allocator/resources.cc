#include "allocator/resources.h"

#include <algorithm>
#include <tuple>

#include "allocator/role_path.h"

namespace fairledger {
namespace {

// A handful of entries is the rule, so a scan beats a binary search.
template <class Entries>
auto place_of(Entries& entries, const Kind& kind) {
  return std::find_if(entries.begin(), entries.end(),
                      [&](const Resource& entry) { return entry.kind == kind || entry.kind > kind; });
}

template <class Keep>
Resources only(const Resources& resources, Keep keep) {
  Resources kept;
  for (const auto& [kind, amount] : resources) {
    if (keep(kind)) {
      kept.add(kind, amount);
    }
  }
  return kept;
}

}  // namespace

std::string_view Kind::reservation() const {
  const std::size_t open = text().find('(');
  return open == std::string_view::npos ? std::string_view() : text().substr(open + 1, text().rfind(')') - open - 1);
}

Kind Kind::without_marks() const { return Kind(text().substr(0, text().find_first_of("({"))); }

bool Kind::is_in_bytes() const { return plain() == mem() || plain() == disk(); }

Resources::Resources(std::initializer_list<Resource> entries) {
  for (const auto& [kind, amount] : entries) {
    add(kind, amount);
  }
}

void Resources::set(const Kind& kind, Amount amount) {
  auto* const place = place_of(entries_, kind);
  if (place == entries_.end() || place->kind != kind) {
    add(kind, amount);
  } else if (amount.is_zero()) {
    entries_.erase(place);
  } else {
    place->amount = amount;
  }
}

void Resources::add(const Kind& kind, Amount amount) {
  if (amount.is_zero()) {
    return;
  }
  auto* const place = entries_.empty() || entries_.back().kind < kind ? entries_.end() : place_of(entries_, kind);
  if (place == entries_.end()) {
    entries_.push_back({kind, amount});
  } else if (place->kind == kind) {
    place->amount += amount;
  } else {
    entries_.insert(place, {kind, amount});
  }
}

Resources& Resources::operator+=(const Resources& other) {
  Resource* next = entries_.data();
  const Resource* more = other.begin();
  // Mostly both have the same kinds, and no search is needed.
  for (; more != other.end() && next != end() && next->kind == more->kind; ++more, ++next) {
    next->amount += more->amount;
  }
  for (; more != other.end(); ++more) {
    add(more->kind, more->amount);
  }
  return *this;
}

Resources& Resources::operator-=(const Resources& other) {
  bool emptied = false;
  for (Resource& entry : entries_) {
    entry.amount -= other[entry.kind];
    emptied |= entry.amount.is_zero();
  }
  while (emptied && !entries_.empty() && entries_.back().amount.is_zero()) {
    entries_.pop_back();
  }
  if (emptied && !entries_.empty()) {
    const auto gone = std::ranges::remove_if(entries_, &Amount::is_zero, &Resource::amount);
    entries_.erase(gone.begin(), gone.end());
  }
  return *this;
}

Resources Resources::operator*(TaskCount times) const {
  if (times <= 1) {
    return times == 1 ? *this : Resources();
  }
  Resources product = *this;
  for (auto& [kind, amount] : product.entries_) {
    if (Int128{amount.thousandths()} * times > Amount::max().thousandths()) {
      refuse("{} tasks together ask for more than 10^15 {}", times, kind.text());
    }
    amount = amount * times;
  }
  return product;
}

Resources Resources::by_name() const {
  if (is_plain()) {
    return *this;
  }
  Resources names;
  for (const auto& [kind, amount] : *this) {
    names.add(kind.plain(), amount);
  }
  return names;
}

Resources Resources::plain_part() const {
  return is_plain() ? *this : only(*this, [](const Kind& kind) { return kind.is_plain(); });
}

Resources Resources::usable_by(const RoleId& role, bool revocable) const {
  if (is_plain()) {
    return *this;
  }
  return only(*this, [&](const Kind& kind) {
    return (revocable || !kind.is_revocable()) &&
           (kind.reservation().empty() || is_within(role.text(), kind.reservation()));
  });
}

Resources Resources::pick(const Resources& wanted) const {
  if (is_plain()) {
    return min(*this, wanted);
  }
  auto preferred = entries_;
  std::ranges::stable_sort(preferred, {}, [](const Resource& entry) {
    return std::tuple(entry.kind.is_revocable(), -std::ssize(entry.kind.reservation()));
  });
  Resources picked;
  Resources left = wanted;
  for (const auto& [kind, amount] : preferred) {
    const Kind name = kind.plain();
    picked.add(kind, std::min(amount, left[name]));
    left.set(name, left[name] - amount);
  }
  return picked;
}

Resources min(const Resources& a, const Resources& b) {
  Resources smaller;
  for (const auto& [kind, amount] : a) {
    smaller.add(kind, std::min(amount, b[kind]));
  }
  return smaller;
}

Resources max(Resources a, const Resources& b) {
  for (const auto& [kind, amount] : b) {
    a.add(kind, amount - a[kind]);
  }
  return a;
}

Resources left_of(const Resources& total, const Resources& held) {
  Resources overdraft;
  for (const auto& [kind, amount] : held - total) {
    if (!kind.is_revocable()) {
      overdraft.add(kind.plain(), amount);
    }
  }
  Resources free = total - held;
  for (const auto& [kind, amount] : free.pick(overdraft)) {
    if (!kind.is_revocable()) {
      free -= {{kind, amount}};
    }
  }
  return free;
}

Fraction dominant_share(const Resources& held, const Resources& total) {
  Fraction largest;
  for (const auto& [name, amount] : held) {
    if (const Amount whole = total[name]; !whole.is_zero()) {
      largest = std::max(largest, Fraction::of(amount, whole));
    }
  }
  return largest;
}

std::optional<Amount> Ceiling::operator[](const Kind& name) const {
  const auto* const place = place_of(bounds_, name);
  return place != bounds_.end() && place->kind == name ? std::optional(place->amount) : std::nullopt;
}

void Ceiling::lower_to(const Kind& name, Amount amount) {
  auto* const place = place_of(bounds_, name);
  if (place != bounds_.end() && place->kind == name) {
    place->amount = std::min(place->amount, amount);
  } else {
    bounds_.insert(place, {name, amount});
  }
}

void Ceiling::spend(const Resources& used) {
  for (auto& [name, bound] : bounds_) {
    bound -= used[name];
  }
}

Resources Ceiling::cut(Resources resources) const {
  for (const auto& [name, bound] : bounds_) {
    if (resources[name] > bound) {
      resources.set(name, bound);
    }
  }
  return resources;
}

bool Ceiling::admits(const Resources& resources) const {
  return std::ranges::all_of(bounds_, [&](const Resource& bound) { return resources[bound.kind] <= bound.amount; });
}

}  // namespace fairledger
