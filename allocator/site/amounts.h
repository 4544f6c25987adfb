#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "allocator/resources.h"

namespace fairledger::site {

enum class KindIndex : std::uint32_t { cpus };  // NOLINT(performance-enum-size): it numbers all kinds

// Amounts by the index of their kind. Subtraction stops at zero.
class Amounts {
 public:
  Amount operator[](KindIndex kind) const {
    return static_cast<std::size_t>(kind) < by_kind_.size() ? by_kind_[static_cast<std::size_t>(kind)] : Amount();
  }

  Amounts& operator+=(const Amounts& other) {
    parts += other.parts;
    by_kind_.resize(std::max(by_kind_.size(), other.by_kind_.size()));
    std::ranges::transform(by_kind_, other.by_kind_, by_kind_.begin(), std::plus());
    return *this;
  }
  Amounts& operator-=(const Amounts& other) {
    parts -= other.parts;
    std::ranges::transform(by_kind_, other.by_kind_, by_kind_.begin(), std::minus());
    return *this;
  }
  friend Amounts operator-(Amounts a, const Amounts& b) { return std::move(a -= b); }

  std::int64_t parts = 0;  // of work that hold them. In what is free it is below 0, unless the node is idle

 private:
  friend class Kinds;

  absl::InlinedVector<Amount, 6> by_kind_;
};

// Numbers the kinds of resource that a site has met.
class Kinds {
 public:
  const std::vector<Kind>& all() const { return kinds_; }
  // Whether none is reserved or revocable.
  bool are_plain() const { return are_plain_; }

  // A kind that is new gets the next index.
  KindIndex index_of(const Kind& kind) {
    const auto [place, is_new] = indexes_.try_emplace(kind, kinds_.size());
    if (is_new) {
      kinds_.push_back(kind);
      are_plain_ &= kind.is_plain();
    }
    return static_cast<KindIndex>(place->second);
  }

  Amounts amounts_of(const Resources& resources) {
    Amounts amounts;
    for (const auto& [kind, amount] : resources) {
      const auto index = static_cast<std::size_t>(index_of(kind));
      amounts.by_kind_.resize(std::max(amounts.by_kind_.size(), index + 1));
      amounts.by_kind_[index] = amount;
    }
    return amounts;
  }

  Resources resources_of(const Amounts& amounts) const {
    Resources resources;
    for (std::size_t index = 0; index < amounts.by_kind_.size(); ++index) {
      resources.add(kinds_[index], amounts.by_kind_[index]);
    }
    return resources;
  }

 private:
  std::vector<Kind> kinds_{Kind::cpus()};
  absl::flat_hash_map<Kind, std::size_t> indexes_{{Kind::cpus(), 0}};
  bool are_plain_ = true;
};

}  // namespace fairledger::site
