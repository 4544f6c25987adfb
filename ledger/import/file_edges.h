#pragma once

#include "ledger/record.h"
#include "ledger/text/time_text.h"

namespace fairledger {

// Follows the rows of one file, to say when it was made and whether `sacct -T` cut runs at its edges.
class FileEdges {
 public:
  void add(const ObservedJob& job) {
    latest_ = std::max({latest_, job.submit, job.start.value_or(job.submit), job.end.value_or(job.submit)});
    lacks_submit_times_ |= !job.wait_known && !job.from_kubernetes;
    has_odd_seconds_ |= job.submit.time_since_epoch() % std::chrono::minutes(1) != Duration::zero();
    if (job.start && *job.start <= first_start_) {
      at_first_start_ = *job.start == first_start_ ? at_first_start_ + 1 : 1;
      first_start_ = *job.start;
    }
    if (job.start && job.end && *job.end >= last_end_) {
      at_last_end_ = *job.end == last_end_ ? at_last_end_ + 1 : 1;
      last_end_ = *job.end;
    }
  }

  // `seen` is a time that the file knows of otherwise. An edge is taken for a cut if several runs share it, or it is
  // at midnight, or at an end of the period that the user stated, or on the hour where other times are not round.
  BatchEnd::File finish(std::uint64_t rows, Instant seen, const Period& stated, const Zone& zone,
                        RowOrigin origin) const {
    const auto is_cut = [&](Instant edge, std::uint64_t runs, Instant stated_edge) {
      const std::string_view round = has_odd_seconds_ ? ":00:00" : " 00:00:00";
      return runs > 1 ||
             (runs == 1 && (edge == stated_edge || (edge == std::chrono::floor<std::chrono::seconds>(edge) &&
                                                    zone.local(edge).ends_with(round))));
    };
    return {rows,
            first_start_,
            std::max({latest_, seen, Instant()}),
            is_cut(first_start_, at_first_start_, stated.from),
            is_cut(last_end_, at_last_end_, stated.to),
            origin,
            lacks_submit_times_};
  }

 private:
  Instant latest_ = Instant::min();
  Instant first_start_ = never;
  Instant last_end_ = Instant::min();
  std::uint64_t at_first_start_ = 0;
  std::uint64_t at_last_end_ = 0;
  bool has_odd_seconds_ = false;
  bool lacks_submit_times_ = false;
};

}  // namespace fairledger
