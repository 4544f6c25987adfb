#include "ledger/import/merge/reconciler.h"

#include <absl/container/flat_hash_set.h>

#include "ledger/import/merge/job_index.h"

namespace fairledger {
namespace {

// The furthest that one row can lie from itself in another time zone.
constexpr Duration widest_shift = std::chrono::days(1);

Instant earliest_twin_of(const ObservedJob& job) {
  return job.from_kubernetes ? job.submit : job.submit - widest_shift;
}

bool every_row(std::size_t /*row*/) { return true; }

Cut cut_at(bool is_at_edge, bool file_cuts) {
  if (!is_at_edge) {
    return Cut::no;
  }
  return file_cuts ? Cut::surely : Cut::possibly;
}

// Format 1 had simpler rules: a row that is further on replaces the other, and so does a later one that differs.
std::vector<bool> standing_in_format_1(const ObservedHistory& history, std::optional<ImportId> without) {
  std::vector<bool> standing(history.standing().size(), false);
  JobIndex index;
  for (const ObservedHistory::Block& block : history.blocks()) {
    if (block.import == ImportId() || block.import == without ||
        history.imports()[number(block.import) - 1].batch.lists_files) {
      continue;
    }
    history.load(block).for_each_job(every_row, [&](std::size_t row, const ObservedJob& job) {
      const auto [verdict, other] = index.add(job, block.first_row + row);
      standing[other] = verdict == JobIndex::Verdict::repeat;
      standing[block.first_row + row] = verdict != JobIndex::Verdict::repeat;
    });
  }
  return standing;
}

}  // namespace

void Reconciler::learn_unindexed(const BatchEnd::BlockEntry& entry, RowNumber first_row, Instant reach) {
  blocks_[first_row] = entry;
  unindexed_.emplace(reach, first_row);
}

void Reconciler::learn(const BatchEnd& batch, RowNumber first_row) {
  RowNumber row = first_row;
  for (const BatchEnd::BlockEntry& entry : batch.blocks) {
    blocks_[row] = entry;
    row += entry.rows;
  }
  if (!files_.empty() && files_.back().first_row >= first_row) {
    return;  // it has only gained derived blocks
  }
  first_new_file_ = files_.size();
  if (!batch.lists_files && !batch.voids && !batch.blocks.empty()) {
    files_.push_back({first_row, {.latest = batch.span.to}, false, /*is_format_1=*/true, batch.format == "sacct"});
  }
  for (const BatchEnd::File& file : batch.files) {
    if (file.rows > 0) {
      files_.push_back({first_row, file, batch.amends});
    }
    first_row += file.rows;
  }
}

bool Reconciler::index_next_block(Instant reaching) {
  if (unindexed_.empty() || unindexed_.rbegin()->first < reaching) {
    return false;
  }
  const RowNumber first_row = unindexed_.extract(std::prev(unindexed_.end())).mapped();
  load_(blocks_.at(first_row)).for_each_job(every_row, [&](std::size_t row, const ObservedJob& job) {
    index_.add(job, first_row + row);
  });
  return true;
}

bool Reconciler::add(const ObservedJob& job, RowNumber row, std::uint32_t line, bool may_overrule, bool skips_repeats) {
  const Instant reaching = earliest_twin_of(job);
  while (!unindexed_.empty() && unindexed_.rbegin()->first >= reaching && !index_.find(job)) {
    index_next_block(reaching);
  }
  const RowIndex::Group group = index_.add(job, row);
  const bool is_first = index_.has_one_row(group);
  const std::vector<RowNumber> equals = is_first ? std::vector<RowNumber>() : index_.equals_of_last(group);
  const bool equal_counts = std::ranges::any_of(equals, [&](RowNumber other) { return standing_[other]; });
  if (skips_repeats && equal_counts) {
    index_.remove_last(group);
    return false;
  }
  standing_.resize(std::max<std::size_t>(standing_.size(), row + 1));
  standing_[row] = is_first;
  // An ended row that came before has had its effect. Any other may differ in when it was seen.
  if (job.end && !equals.empty() && !may_overrule && (equal_counts || !job.from_kubernetes)) {
    ++settlement_.repeats;
    settlement_.retired.push_back(row);
  } else if (!is_first) {
    contested_.push_back({row, group, line});
  }
  return true;
}

std::vector<Reconciler::File>::const_iterator Reconciler::file_of(RowNumber row) const {
  const auto after = std::ranges::upper_bound(files_, row, {}, &File::first_row);
  if (after == files_.begin()) {
    report_damage("row {} is of no file that its import lists", row);
  }
  return std::prev(after);
}

SightedRow Reconciler::sighted(ObservedJob job, RowNumber row) const {
  const auto place = file_of(row);
  const File& file = *place;
  job.from_slurm |= file.is_from_slurm;
  Sighting sighting{.seen = file.facts.latest,
                    .amends = file.amends,
                    .is_format_1 = file.is_format_1,
                    .is_collected = file.facts.origin == RowOrigin::collection};
  if (!file.is_format_1 && !sighting.is_collected) {  // the one recorded no edges, and the other cuts no run
    sighting.start = cut_at(job.start == file.facts.first_start, file.facts.cuts_starts);
    sighting.end = cut_at(job.end == file.facts.latest, file.facts.cuts_ends);
  }
  if (is_cut_while_running(job)) {
    sighting.end = Cut::surely;
  }
  return {std::move(job), sighting, row, static_cast<std::uint32_t>(place - files_.begin() + 1)};
}

Reconciler::Rows Reconciler::load_rows(std::span<const Contested> contested) const {
  absl::flat_hash_set<RowIndex::Group> groups;
  std::vector<RowNumber> wanted;
  for (const Contested& each : contested) {
    if (groups.insert(each.group).second) {
      std::ranges::copy(index_.rows_of(each.group), std::back_inserter(wanted));
    }
  }
  return load_rows(std::move(wanted));
}

Reconciler::Rows Reconciler::load_rows(std::vector<RowNumber> wanted) const {
  std::ranges::sort(wanted);
  Rows rows;
  for (const RowNumber number : wanted) {
    if (const auto made = made_.find(number); made != made_.end()) {
      rows.insert(*made);
    } else if (!rows.contains(number)) {
      const auto& [first_row, entry] = *std::prev(blocks_.upper_bound(number));
      const JobBlock block = load_(entry);
      const auto is_wanted = [&, first = first_row](std::size_t row) {
        return std::ranges::binary_search(wanted, first + row);
      };
      block.for_each_job(
          is_wanted, [&, first = first_row, is_derived = entry.is_derived](std::size_t row, ObservedJob& job) {
            rows[first + row] = is_derived ? SightedRow{std::move(job), block.sighting_of(row), first + row}
                                           : sighted(std::move(job), first + row);
          });
    }
  }
  return rows;
}

// A row that only follows up on a job that waits or runs needs no older rows. Any other may meet older pieces.
bool Reconciler::index_deeper(std::span<const Contested> contested, const Rows& rows) {
  Instant reaching = never;
  for (const Contested& each : unindexed_.empty() ? std::span<const Contested>() : contested) {
    const ObservedJob& job = rows.at(each.row).job;
    const auto is_followed_up = [&](RowNumber number) {
      const SightedRow& row = rows.at(number);
      return standing_[number] && !row.job.end && (!row.sighting.amends || job.from_kubernetes) &&
             row.job.submit == job.submit && (row.job.agent == job.agent || job.from_kubernetes) &&
             (!row.job.start || row.job.start == job.start);
    };
    if (std::ranges::none_of(index_.rows_of(each.group), is_followed_up)) {
      reaching = std::min(reaching, earliest_twin_of(job));
    }
  }
  bool has_indexed = false;
  while (reaching != never && index_next_block(reaching)) {
    has_indexed = true;
  }
  return has_indexed;
}

void Reconciler::settle_row(const Contested& contested, Rows& rows) {
  const SightedRow& newer = rows.at(contested.row);
  std::vector<RowNumber> numbers = index_.rows_of(contested.group);
  std::ranges::sort(numbers);
  RelatedRows related;
  std::vector<RowNumber> counted{contested.row};
  for (const RowNumber number : numbers) {
    const SightedRow& row = rows.at(number);
    if (std::chrono::abs(row.job.submit - newer.job.submit) > widest_shift) {
      continue;
    }
    if (standing_[number]) {
      related.counting.push_back(row);
      counted.push_back(number);
    } else if (number < contested.row && row.file != 0) {
      related.overruled.push_back(&row);
    }
    if (row.file == newer.file && number != contested.row) {
      related.of_same_file.push_back(&row);
    }
  }
  count(merge_row(related, newer, file_of(contested.row)->facts.origin), newer, contested.line);
  for (const RowNumber number : counted) {
    standing_[number] = std::ranges::count(related.counting, number, &SightedRow::number) != 0;
    if (!standing_[number]) {
      settlement_.retired.push_back(number);
    }
  }
  for (SightedRow& row : related.counting) {
    if (!row.number) {
      add_made_row(std::move(row), rows);
    }
  }
}

void Reconciler::count(const Merged& merged, const SightedRow& newer, std::uint32_t line) {
  settlement_.repeats += merged.news == Merged::News::repeat ? 1 : 0;
  settlement_.updates += merged.news == Merged::News::update ? 1 : 0;
  if (merged.news != Merged::News::new_job) {
    matched_.push_back(newer.number.value());
  }
  // What Slurm says now is an amendment.
  if (merged.conflict.empty() || newer.sighting.is_collected) {
    return;
  }
  const bool is_shared_id = merged.clash == Merged::Clash::shared_id;
  if (!settlement_.conflict || (is_shared_id && settlement_.conflict->clash != Merged::Clash::shared_id)) {
    settlement_.conflict = {
        newer.number.value(), line,
        fmt::format("job {}, submitted at {}, is {}: {}", quote(newer.job.job), to_rfc3339(newer.job.submit),
                    is_shared_id ? "in this file twice, and the rows differ" : "recorded otherwise", merged.conflict),
        merged.clash};
  }
}

RowNumber Reconciler::add_made_row(SightedRow row, Rows& rows) {
  const RowNumber number = standing_.size();
  row.number = number;
  row.file = 0;
  standing_.push_back(true);
  index_.add(row.job, number);
  rows[number] = row;
  made_[number] = std::move(row);
  return number;
}

Reconciler::Settlement Reconciler::settle() {
  constexpr std::size_t rows_at_once = 50'000;
  for (std::span<const Contested> left = contested_; !left.empty();) {
    const std::span<const Contested> some = left.first(std::min(left.size(), rows_at_once));
    left = left.subspan(some.size());
    Rows rows = load_rows(some);
    if (index_deeper(some, rows)) {
      rows = load_rows(some);
    }
    for (const Contested& contested : some) {
      settle_row(contested, rows);
    }
  }
  settle_overlaps();
  contested_ = {};
  matched_ = {};
  return std::exchange(settlement_, {});
}

Recounted recount_rows(const ObservedHistory& history, std::optional<ImportId> without, const Progress& progress) {
  const std::size_t rows = history.standing().size();
  const bool has_format_2 = !history.imports().empty() && history.imports().back().batch.lists_files;
  Reconciler reconciler([&](const BatchEnd::BlockEntry& entry) { return history.load({entry}); },
                        standing_in_format_1(history, without));
  for (const ObservedHistory::Import& import : history.imports()) {
    const BatchEnd& batch = import.batch;
    if (!has_format_2 || import.voided_at || batch.import == without) {
      continue;
    }
    RowNumber first_row = import.first_row;
    auto file = batch.files.begin();
    RowNumber file_start = first_row;
    for (const BatchEnd::BlockEntry& entry : batch.blocks) {
      if (!entry.is_derived) {
        history.load({entry}).for_each_job(every_row, [&](std::size_t row, const ObservedJob& job) {
          if (batch.lists_files) {
            for (; file != batch.files.end() && first_row + row >= file_start + file->rows; ++file) {
              file_start += file->rows;
            }
            const bool is_collected = file != batch.files.end() && file->origin == RowOrigin::collection;
            reconciler.add(job, first_row + row, 0, batch.amends || is_collected);
          } else {
            reconciler.index(job, first_row + row);
          }
        });
      }
      first_row += entry.rows;
      if (progress) {
        progress(static_cast<double>(first_row) / static_cast<double>(rows));
      }
    }
    reconciler.learn(batch, import.first_row);
    reconciler.settle();
  }
  Recounted recounted{reconciler.standing()};
  for (auto& [number, row] : reconciler.made_rows()) {
    if (recounted.standing[number]) {
      recounted.derived.push_back(std::move(row));
    }
  }
  recounted.standing.resize(rows);
  return recounted;
}

}  // namespace fairledger
