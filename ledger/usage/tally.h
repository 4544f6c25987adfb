#pragma once

#include <deque>
#include <vector>
#include "ledger/usage/row_grid.h"

namespace fairledger {

// Adds up figures in the rows of a grid.
template <class Figures>
class RowTally : public RowGrid {
 public:
  using RowGrid::RowGrid;

  // Visits the parts of `held` in each period, with the figures of that row and the period's number.
  template <class Visit>
  void split(Slot slot, const Period& held, Visit visit) {
    split_rows(slot, held, [&](Row row, const Period& part, std::uint32_t index) {
      visit(row == figures_.size() ? figures_.emplace_back() : figures_[row], part, index);
    });
  }

  // Visits the row that `item` is a part of.
  template <class Visit>
  void add_to_row_above(const RowSubject& item, Visit visit) {
    split(slot_above(item), item.period,
          [&](Figures& figures, const Period& /*part*/, std::uint32_t /*index*/) { visit(figures); });
  }

  std::vector<RowOf<Figures>> rows() const { return rows_with<RowOf<Figures>>(figures_); }

 private:
  std::deque<Figures> figures_;
};

using UsageTally = RowTally<UsageFigures>;

}  // namespace fairledger
