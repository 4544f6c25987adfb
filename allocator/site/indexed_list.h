#pragma once

#include <cstddef>
#include <vector>

namespace fairledger::site {

// An unordered list whose items know their place in it, so that they leave in constant time.
template <class Item, std::size_t Item::*place>
class IndexedList {
 public:
  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  Item& back() const { return *items_.back(); }

  void add(Item& item) {
    item.*place = items_.size();
    items_.push_back(&item);
  }
  void remove(Item& item) {
    items_[item.*place] = items_.back();
    items_.back()->*place = item.*place;
    items_.pop_back();
  }

 private:
  std::vector<Item*> items_;
};

}  // namespace fairledger::site
