#include "ledger/journal.h"

#include "ledger/storage/blocks.h"
#include "ledger/storage/folder.h"

namespace fairledger {

using storage::Folder;
using storage::HeadTracker;
using storage::Store;
using storage::Waypoint;

namespace {

// A snapshot costs about what it takes to re-execute as many bytes, so this keeps them a small part of the whole.
constexpr std::size_t least_bytes_between_snapshots = std::size_t{4} << 20U;
constexpr std::size_t journal_bytes_per_snapshot_byte = 8;

Record decoded(LedgerSize position, std::string_view bytes, bool with_offers) {
  try {
    return on_stored_data([&] { return storage::decode_record(bytes, with_offers); });
  } catch (const Error& error) {
    throw error.at(fmt::format("record {}", position));
  }
}

HeadTracker tracker_at(const Store& store, LedgerSize size) {
  HeadTracker tracker(waypoint_before(store, size));
  scan_blocks(store, tracker.size(), size, [&](LedgerSize /*position*/, std::string_view bytes) {
    tracker.add(bytes);
    return true;
  });
  return tracker;
}

Record record_at(const Store& store, LedgerSize position) {
  Record record;
  scan_blocks(store, position, position + 1, [&](LedgerSize /*position*/, std::string_view bytes) {
    record = decoded(position, bytes, /*with_offers=*/true);
    return false;
  });
  return record;
}

}  // namespace

struct Journal::Parts {
  Parts(const LedgerPath& path, Folder::Access access, Duration patience = {}) : folder(path, access, patience) {
    store.emplace(folder.store_path(), access == Folder::Access::create);
    if (access != Folder::Access::create) {
      load();
    }
    if (access == Folder::Access::write) {
      check_rules_known(committed.versions);
      is_upgrade_due = committed.versions != Versions();
      // An import that was killed may have written ahead.
      store->erase_from(Store::Table::records, head.size);
      store->erase_from(Store::Table::index, head.size);
      store->erase_from(Store::Table::waypoints, head.size + 1);
      store->erase_from(Store::Table::snapshots, head.size + 1);
      store->erase_from(Store::Table::receipts, head.size + 1);
      bytes_since_snapshot = least_bytes_between_snapshots;  // or frequent restarts would never reach the next one
    }
    writable = access == Folder::Access::write || access == Folder::Access::create;
    writer = storage::BlockWriter(committed);
  }

  void load() {
    store->scan(Store::Table::head, 0, [&](LedgerSize /*key*/, std::string_view bytes) {
      move_head(HeadTracker(storage::decode_waypoint(bytes)));
      return false;
    });
    const Folder::Marker& marker = folder.marker();
    if (head.size < marker.size || head.size == 0) {
      report_damage("the journal has {} records, but {} were written to it", head.size, marker.size);
    }
    if (marker.size > 0 &&
        to_hex(head.size == marker.size ? head.root : tracker_at(*store, marker.size).root()) != marker.root) {
      report_damage("the journal's root is not the one in fairledger.head; {}", Folder::marker_advice);
    }
    if (head.size > marker.size) {
      store->sync_logs();
    }
    Record first = record_at(*store, 0);
    if (!std::holds_alternative<Opening>(first.body)) {
      report_damage("the journal lacks its opening record");
    }
    opening = std::get<Opening>(std::move(first.body));
  }

  void move_head(const HeadTracker& tracker) {
    committed = tracker.waypoint();
    head = {tracker.size(), tracker.root()};
  }

  // After any failure it is unknown what the store holds.
  template <class Work>
  void change(Work work) {
    if (!writable) {
      throw Error(Error::Kind::environment, "the ledger is not open for writing, or an earlier write to it failed");
    }
    writable = false;
    work();
    writable = true;
  }

  bool is_indexed(std::string_view bytes) const {
    const storage::RecordHeader header = storage::peek_record(bytes);
    return opening.kind == HistoryKind::observed ? !header.is_jobs : header.is_billing || header.is_listed_agents;
  }

  void add(std::string_view bytes) {
    if (is_indexed(bytes)) {
      store->put(Store::Table::index, writer.tracker().size(), bytes);
    }
    writer.add(*store, bytes);
  }

  // Format 1 had no index.
  void index_earlier_records() {
    if (opening.kind != HistoryKind::observed || committed.versions.format > 1) {
      return;
    }
    std::vector<std::pair<LedgerSize, std::string>> entries;  // the store cannot be written during a scan
    scan_blocks(*store, 0, head.size, [&](LedgerSize position, std::string_view bytes) {
      if (is_indexed(bytes)) {
        entries.emplace_back(position, bytes);
      }
      return true;
    });
    for (const auto& [position, bytes] : entries) {
      store->put(Store::Table::index, position, bytes);
    }
  }

  void scan_index(const VisitBytes& visit) const {
    store->scan(Store::Table::index, 0, [&](LedgerSize position, std::string_view bytes) {
      return position < head.size && visit(position, bytes);
    });
  }

  void append(std::string_view bytes) {
    change([&] {
      if (is_upgrade_due) {
        is_upgrade_due = false;
        index_earlier_records();
        add(storage::encode(Record{committed.time, Upgrade()}));
      }
      add(bytes);
    });
    bytes_since_snapshot += bytes.size();
  }

  void commit() {
    writer.finish_block(*store);
    const Waypoint next = writer.tracker().waypoint();
    if (folder.is_published() && folder.marker().format < next.versions.format) {
      folder.raise_format(next.versions.format);
    }
    store->put(Store::Table::head, 0, storage::encode(next));
    store->commit();
    move_head(writer.tracker());
    if (folder.is_published()) {
      folder.advance({head.size, to_hex(head.root), committed.versions.format});
      return;
    }
    store->settle();
    store.reset();
    folder.publish({head.size, to_hex(head.root), committed.versions.format});
    store.emplace(folder.store_path(), /*create=*/false);
  }

  // In order, while `visit` returns true.
  void for_each_waypoint(const std::function<bool(Waypoint)>& visit) const {
    storage::on_derived_data([&] {
      store->scan(Store::Table::waypoints, 0, [&](LedgerSize size, std::string_view bytes) {
        return size <= head.size && visit(storage::decode_waypoint(bytes));
      });
    });
  }

  LedgerSize last_waypoint_where(const std::function<bool(const Waypoint&)>& holds) const {
    LedgerSize found = 0;
    for_each_waypoint([&](const Waypoint& waypoint) {
      if (!holds(waypoint)) {
        return false;
      }
      found = waypoint.size;
      return true;
    });
    return found;
  }

  // With the head as the last.
  std::vector<Waypoint> waypoints() const {
    std::vector<Waypoint> all;
    for_each_waypoint([&](Waypoint waypoint) {
      all.push_back(std::move(waypoint));
      return true;
    });
    all.push_back(committed);
    return all;
  }

  // Newest first, from `size` or the head.
  void scan_derived(Store::Table table, LedgerSize size, const Store::Visit& visit) const {
    storage::on_derived_data([&] { store->scan_back(table, std::min(size, head.size), visit); });
  }

  Folder folder;
  std::optional<Store> store;
  Opening opening;
  Waypoint committed;
  LedgerHead head;
  storage::BlockWriter writer;
  bool writable = false;
  bool is_upgrade_due = false;
  std::size_t bytes_since_snapshot = 0;
  std::size_t snapshot_bytes = 0;
};

void check_rules_known(Versions versions) {
  if (versions.rules > rules_version) {
    refuse("the ledger's cycles follow version {} of the allocator's rules, and this fairledger has version {}",
           versions.rules, rules_version);
  }
}

Journal::Journal(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Journal::Journal(Journal&&) noexcept = default;
Journal& Journal::operator=(Journal&&) noexcept = default;
Journal::~Journal() = default;

bool Journal::exists(const std::filesystem::path& folder) { return Folder::holds_ledger(folder); }

Journal Journal::read(const std::filesystem::path& folder, std::optional<LedgerSize> as_of) {
  Journal journal(std::make_unique<Parts>(folder, Folder::Access::read));
  if (as_of) {
    if (*as_of == 0 || *as_of > journal.head().size) {
      refuse("the ledger never had size {}: it has {} records", *as_of, journal.head().size);
    }
    const auto ends_a_write = [](const Record& record) {
      return std::holds_alternative<BatchEnd>(record.body) || std::holds_alternative<BillingEntry>(record.body);
    };
    if (journal.opening().kind == HistoryKind::observed && !ends_a_write(journal.at(*as_of - 1))) {
      refuse("the ledger never had size {}, which lies within an import; `info` lists its sizes", *as_of);
    }
    journal.parts_->move_head(tracker_at(*journal.parts_->store, *as_of));
  }
  return journal;
}

Journal Journal::read_unmarked(const std::filesystem::path& folder) {
  return Journal(std::make_unique<Parts>(folder, Folder::Access::read_unmarked));
}

bool Journal::is_marked() const { return parts_->folder.marker().size > 0; }

Journal Journal::write(const LedgerPath& folder, Duration patience) {
  return Journal(std::make_unique<Parts>(folder, Folder::Access::write, patience));
}

Journal Journal::create(const LedgerPath& folder, const Opening& opening) {
  Journal journal(std::make_unique<Parts>(folder, Folder::Access::create));
  journal.parts_->opening = opening;
  journal.append({earliest_time, opening});
  return journal;
}

const Opening& Journal::opening() const { return parts_->opening; }
Versions Journal::versions() const { return parts_->committed.versions; }
const LedgerHead& Journal::head() const { return parts_->head; }
Instant Journal::last_time() const { return parts_->committed.time; }
CycleNumber Journal::cycles() const { return parts_->committed.cycles; }
Digest Journal::root_at(LedgerSize size) const { return tracker_at(*parts_->store, size).root(); }

void Journal::scan_bytes(const Range& range, const VisitBytes& visit) const {
  constexpr std::size_t bytes_between_reports = std::size_t{1} << 20U;
  const LedgerSize to = std::min(range.to, head().size);
  std::size_t unreported = 0;
  scan_blocks(*parts_->store, range.from, to, [&](LedgerSize position, std::string_view bytes) {
    unreported += bytes.size();
    if (range.progress && unreported > bytes_between_reports) {
      range.progress(static_cast<double>(position - range.from) / static_cast<double>(to - range.from));
      unreported = 0;
    }
    return visit(position, bytes);
  });
}

void Journal::scan(const Range& range, const Visit& visit) const {
  scan_bytes(range, [&](LedgerSize position, std::string_view bytes) {
    Record record = decoded(position, bytes, range.with_offers);
    return visit(position, record);
  });
}

void Journal::scan_without_jobs(const Visit& visit) const {
  expect(opening().kind == HistoryKind::observed && versions().format > 1, "the ledger has an index");
  storage::on_derived_data([&] {
    parts_->scan_index([&](LedgerSize position, std::string_view bytes) {
      Record record = storage::peek_record(bytes).is_billing ? Record{{}, BillingEntry()}
                                                             : decoded(position, bytes, /*with_offers=*/false);
      return visit(position, record);
    });
  });
}

std::vector<std::pair<LedgerSize, BillingEntry>> Journal::billing_entries() const {
  std::vector<std::pair<LedgerSize, BillingEntry>> entries;
  storage::on_derived_data([&] {
    parts_->scan_index([&](LedgerSize position, std::string_view bytes) {
      if (storage::peek_record(bytes).is_billing) {
        entries.emplace_back(position + 1,
                             std::get<BillingEntry>(decoded(position, bytes, /*with_offers=*/false).body));
      }
      return true;
    });
  });
  return entries;
}

ListedAgents Journal::listed_agents() const {
  ListedAgents latest;
  parts_->scan_derived(Store::Table::index, head().size - 1, [&](LedgerSize position, std::string_view bytes) {
    const bool is_found = storage::peek_record(bytes).is_listed_agents;
    if (is_found) {
      latest = std::get<ListedAgents>(decoded(position, bytes, /*with_offers=*/false).body);
    }
    return !is_found;
  });
  return latest;
}

Record Journal::at(LedgerSize position) const { return record_at(*parts_->store, position); }

LedgerSize Journal::seek(Instant time) const {
  return parts_->last_waypoint_where([&](const Waypoint& waypoint) { return waypoint.time < time; });
}

LedgerSize Journal::seek(CycleNumber cycle) const {
  return parts_->last_waypoint_where([&](const Waypoint& waypoint) { return waypoint.cycles < cycle; });
}

std::vector<Record> Journal::policy_changes(std::size_t most) const {
  std::vector<Record> changes;
  for (std::vector<Waypoint> stored = parts_->waypoints(); !stored.empty() && changes.size() < most;) {
    const Waypoint to = std::move(stored.back());
    stored.pop_back();
    const Waypoint from = stored.empty() ? Waypoint() : stored.back();
    const auto known = std::ssize(changes);
    if (to.policy_changes == from.policy_changes) {
      continue;
    }
    scan_bytes({.from = from.size, .to = to.size}, [&](LedgerSize position, std::string_view bytes) {
      if (storage::peek_record(bytes).is_policy_change) {
        changes.push_back(decoded(position, bytes, /*with_offers=*/false));
      }
      return true;
    });
    std::reverse(changes.begin() + known, changes.end());
  }
  changes.resize(std::min(changes.size(), most));
  return changes;
}

Receipts Journal::receipts() const {
  std::vector<Receipts::Entry> latest;
  parts_->scan_derived(Store::Table::receipts, head().size, [&](LedgerSize /*size*/, std::string_view bytes) {
    latest.push_back(within("a receipt", [&] { return storage::decode_receipt(bytes); }));
    return latest.size() < Receipts::most;
  });
  Receipts receipts;
  std::for_each(latest.rbegin(), latest.rend(), [&](Receipts::Entry& entry) { receipts.add(std::move(entry)); });
  return receipts;
}

std::optional<std::pair<LedgerSize, AllocatorState>> Journal::snapshot_before(LedgerSize size) const {
  std::optional<std::pair<LedgerSize, AllocatorState>> found;
  parts_->scan_derived(Store::Table::snapshots, size, [&](LedgerSize taken_at, std::string_view bytes) {
    within("a snapshot", [&] {
      if (storage::is_current_snapshot(bytes)) {
        found.emplace(taken_at, storage::decode_state(bytes));
      }
    });
    return !found;
  });
  return found;
}

std::vector<LedgerSize> Journal::snapshot_sizes() const {
  std::vector<LedgerSize> sizes;
  parts_->scan_derived(Store::Table::snapshots, head().size, [&](LedgerSize size, std::string_view bytes) {
    if (storage::is_current_snapshot(bytes)) {
      sizes.push_back(size);
    }
    return true;
  });
  std::ranges::reverse(sizes);
  return sizes;
}

bool Journal::snapshot_equals(LedgerSize size, const AllocatorState& state) const {
  bool equal = false;
  parts_->scan_derived(Store::Table::snapshots, size, [&](LedgerSize taken_at, std::string_view bytes) {
    equal = taken_at == size && bytes == storage::encode(state);
    return false;
  });
  return equal;
}

void Journal::check_hashes(const Progress& progress) const {
  const std::vector<Waypoint> stored = parts_->waypoints();
  auto next = stored.begin();
  HeadTracker tracker;
  LedgerSize checked = 0;
  // A digest of digests, of what the index should hold and of what it does.
  Sha256 sha;
  Digest expected_index{};
  Digest index{};
  const auto fold = [&](Digest& digest, LedgerSize position, std::string_view bytes) {
    digest = sha.of({as_bytes(digest), std::to_string(position), " ", bytes});
    return true;
  };
  scan_bytes({.progress = progress}, [&](LedgerSize position, std::string_view bytes) {
    if (parts_->is_indexed(bytes)) {
      fold(expected_index, position, bytes);
    }
    tracker.add(bytes);
    for (; next != stored.end() && next->size == tracker.size(); ++next) {
      if (*next != tracker.waypoint()) {
        report_damage("records {} to {} do not give the hash that was stored for them", checked, tracker.size() - 1);
      }
      checked = next->size;
    }
    return true;
  });
  if (next != stored.end()) {
    report_damage("a waypoint names size {}, which is out of its order; {}", next->size, rebuild_advice);
  }
  parts_->scan_index([&](LedgerSize position, std::string_view bytes) { return fold(index, position, bytes); });
  if (versions().format > 1 && index != expected_index) {
    report_damage("the index of imports and billing entries is not what the records give; {}", rebuild_advice);
  }
}

void Journal::append(const Record& record) { parts_->append(storage::encode(record)); }

void Journal::append(Instant time, const Event& event, const Effects& effects) {
  parts_->append(storage::encode(time, event, effects));
}

void Journal::append(Instant time, const Cycle& cycle) { parts_->append(storage::encode(time, cycle)); }

void Journal::append(const ListedAgents& listed) { append({parts_->writer.tracker().waypoint().time, listed}); }

void Journal::record(const BillingEntry& entry) {
  std::uint32_t entries = 0;
  parts_->scan_index([&](LedgerSize /*position*/, std::string_view bytes) {
    entries += storage::peek_record(bytes).is_billing ? 1U : 0U;
    return true;
  });
  if (number(entry.stamp.number) != entries + 1) {
    refuse("another billing entry was made meanwhile");
  }
  append({parts_->writer.tracker().waypoint().time, entry});
  commit();
}

LedgerSize Journal::appended_size() const { return parts_->writer.tracker().size() + (parts_->is_upgrade_due ? 1 : 0); }
bool Journal::has_uncommitted() const { return parts_->writer.tracker().size() > head().size; }

Record Journal::appended_at(LedgerSize position) {
  if (position >= head().size) {
    parts_->change([&] {
      parts_->writer.finish_block(*parts_->store);
      parts_->store->write_ahead();
    });
  }
  return at(position);
}

bool Journal::wants_snapshot() const {
  // The allocator follows this program's rules already, and the records so far do not.
  return !parts_->is_upgrade_due &&
         parts_->bytes_since_snapshot >=
             std::max(least_bytes_between_snapshots, journal_bytes_per_snapshot_byte * parts_->snapshot_bytes);
}

void Journal::append_snapshot(const AllocatorState& state) {
  const std::string bytes = storage::encode(state);
  parts_->change([&] { parts_->store->put(Store::Table::snapshots, parts_->writer.tracker().size(), bytes); });
  parts_->snapshot_bytes = bytes.size();
  parts_->bytes_since_snapshot = 0;
}

void Journal::append_receipt(const Receipts::Entry& entry) {
  parts_->change([&] { parts_->store->put(Store::Table::receipts, appended_size(), storage::encode(entry)); });
}

void Journal::commit() {
  parts_->change([&] { parts_->commit(); });
}

void Journal::settle() {
  parts_->change([&] { parts_->store->settle(); });
}

Journal Journal::uncommitted_copy(const LedgerPath& folder, const Follow& follow, const Progress& progress) const {
  Journal copy(std::make_unique<Parts>(folder, Folder::Access::create));
  copy.parts_->opening = opening();
  scan_bytes({.progress = progress}, [&](LedgerSize position, std::string_view bytes) {
    copy.parts_->append(bytes);
    if (follow) {
      follow(position, decoded(position, bytes, /*with_offers=*/true), copy);
    }
    return true;
  });
  if (copy.parts_->writer.tracker().root() != head().root) {
    report_damage("its records do not give its root");
  }
  return copy;
}

void Journal::copy_to(const LedgerPath& folder, const Progress& progress) const {
  Journal copy = uncommitted_copy(folder, {}, progress);
  for (const Store::Table table : {Store::Table::snapshots, Store::Table::receipts}) {
    parts_->scan_derived(table, head().size, [&](LedgerSize size, std::string_view bytes) {
      copy.parts_->store->put(table, size, bytes);
      return true;
    });
  }
  copy.commit();
}

void Journal::rebuild_in(const LedgerPath& folder, const Follow& follow, const Progress& progress) const {
  uncommitted_copy(folder, follow, progress).commit();
}

}  // namespace fairledger
