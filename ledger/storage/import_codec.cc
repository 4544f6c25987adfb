// Blocks of observed jobs, and the records that close imports.
#include <algorithm>
#include <limits>
#include <numeric>

#include "ledger/storage/message.h"

namespace fairledger::storage {
namespace {

using ColumnOut = schema::Column::Builder;

template <class Stored>
bool store_if_it_fits(ColumnOut& out, typename capnp::List<Stored>::Builder (ColumnOut::*init)(unsigned),
                      const JobBlock::Column& column, std::int64_t largest) {
  const std::int64_t base = out.getBase();
  const std::uint64_t scale = out.getScale();
  if (static_cast<std::uint64_t>(largest - base) / scale > std::numeric_limits<Stored>::max()) {
    return false;
  }
  auto list = (out.*init)(static_cast<unsigned>(column.size()));
  for (unsigned row = 0; row < column.size(); ++row) {
    list.set(row, static_cast<Stored>(static_cast<std::uint64_t>(column[row] - base) / scale));
  }
  return true;
}

void write(ColumnOut out, const JobBlock::Column& column) {
  const auto [smallest, largest] = std::ranges::minmax(column);
  std::int64_t scale = largest - smallest;
  for (auto value = column.begin(); scale > 1 && value != column.end(); ++value) {
    if (const std::int64_t rest = (*value - smallest) % scale; rest != 0) {
      scale = std::gcd(scale, rest);
    }
  }
  out.setBase(smallest);
  out.setScale(static_cast<std::uint64_t>(scale));
  expect(scale == 0 || store_if_it_fits<std::uint8_t>(out, &ColumnOut::initStored8, column, largest) ||
             store_if_it_fits<std::uint16_t>(out, &ColumnOut::initStored16, column, largest) ||
             store_if_it_fits<std::uint32_t>(out, &ColumnOut::initStored32, column, largest) ||
             store_if_it_fits<std::uint64_t>(out, &ColumnOut::initStored64, column, largest),
         "64 bits hold any column");
}

// Its values lie from `least` to `most`, so that no sum of a few overflows.
JobBlock::Column read(schema::Column::Reader in, std::size_t rows, std::int64_t least, std::int64_t most) {
  JobBlock::Column column(rows, in.getBase());
  std::uint64_t largest = 0;
  const auto add = [&, base = static_cast<std::uint64_t>(in.getBase()), scale = in.getScale()](auto stored) {
    if (stored.size() != rows) {
      report_damage("it has a column of {} rows, not {}", stored.size(), rows);
    }
    for (unsigned row = 0; row < rows; ++row) {
      column[row] = static_cast<std::int64_t>(base + scale * stored[row]);
      largest = std::max<std::uint64_t>(largest, stored[row]);
    }
  };
  if (in.isStored8()) {
    add(in.getStored8());
  } else if (in.isStored16()) {
    add(in.getStored16());
  } else if (in.isStored32()) {
    add(in.getStored32());
  } else if (in.isStored64()) {
    add(in.getStored64());
  }
  if (in.getBase() < least || in.getBase() > most ||
      Uint128{largest} * in.getScale() > static_cast<std::uint64_t>(most - in.getBase())) {
    report_damage("it has a column with values out of their range");
  }
  return column;
}

void write(schema::BatchEnd::Period::Builder out, const Period& period) {
  out.setFrom(to_wire(period.from));
  out.setTo(to_wire(period.to));
}

Period read(schema::BatchEnd::Period::Reader in) { return {instant_of(in.getFrom()), instant_of(in.getTo())}; }

void write_rows(schema::BatchEnd::Rows::Builder out, const BatchEnd::Rows& rows) {
  out.setFirst(rows.first);
  out.setCount(rows.count);
}

BatchEnd::Rows read_rows(schema::BatchEnd::Rows::Reader in) { return {in.getFirst(), in.getCount()}; }

}  // namespace

void write(schema::JobBlock::Builder out, const JobBlock& block) {
  using Out = schema::JobBlock::Builder;
  const auto write_column = [](ColumnOut column_out, const JobBlock::Column& column) { write(column_out, column); };
  out.setRows(static_cast<std::uint32_t>(block.size()));
  out.setIds(kj::arrayPtr(block.ids.data(), block.ids.size()).asBytes());
  put_texts(out, &Out::initNames, block.names);
  put_each(out, &Out::initColumns, block.columns, write_column);
  put_texts(out, &Out::initKinds, block.kinds);
  put_each(out, &Out::initAmounts, block.amounts, write_column);
}

JobBlock read(schema::JobBlock::Reader in) {
  const std::size_t rows = in.getRows();
  if (rows > JobBlockBuilder::full_size || in.getColumns().size() != JobBlock::field_count ||
      in.getAmounts().size() != in.getKinds().size()) {
    report_damage("it is a block of jobs with the wrong number of rows or columns");
  }
  JobBlock block{.ids = {in.getIds().asChars().begin(), in.getIds().size()},
                 .names = get_texts<std::vector<Name>>(in.getNames()),
                 .kinds = get_texts<std::vector<Kind>>(in.getKinds()),
                 .amounts = get_each<std::vector<JobBlock::Column>>(
                     in.getAmounts(), [&](auto column) { return read(column, rows, 0, Amount::max().thousandths()); })};
  for (unsigned field = 0; field < JobBlock::field_count; ++field) {
    constexpr std::int64_t longest = (latest_time - earliest_time).count();
    const bool is_name = field >= JobBlock::user && field <= JobBlock::agent;
    block.columns[field] = read(in.getColumns()[field], rows, field >= JobBlock::submit ? -longest : 0,
                                is_name ? std::ssize(block.names) - 1 : longest);
  }
  return block;
}

void write(schema::BatchEnd::Builder out, const BatchEnd& batch) {
  using Out = schema::BatchEnd::Builder;
  out.setSizeBefore(batch.size_before);
  out.setImportId(number(batch.import));
  out.setVoids(batch.voids);
  put_texts(out, &Out::initSources, batch.sources);
  put(out, &Out::initFormat, batch.format);
  write(out.initSpan(), batch.span);
  write(out.initCovers(), batch.covers);
  put_texts(out, &Out::initNotes, batch.notes);
  put_each(out, &Out::initBlocks, batch.blocks, [](auto entry, const BatchEnd::BlockEntry& block) {
    entry.setPosition(block.position);
    entry.setRows(block.rows);
    write(entry.initSpan(), block.span);
  });
  put_each(out, &Out::initRetired, batch.retired, write_rows);
  put_each(out, &Out::initRestored, batch.restored, write_rows);
  put_texts(out, &Out::initAccounts, batch.accounts);
  out.setAccountsSince(to_wire(batch.accounts_since));
  out.setGivesCluster(batch.gives_cluster);
  out.setRows(batch.counts.rows);
  out.setRepeats(batch.counts.repeats);
  out.setUpdates(batch.counts.updates);
  out.setLeftOut(batch.counts.left_out);
  out.setBadRows(batch.counts.bad_rows);
}

BatchEnd read(schema::BatchEnd::Reader in) {
  const auto read_block = [](auto entry) {
    return BatchEnd::BlockEntry{entry.getPosition(), entry.getRows(), read(entry.getSpan())};
  };
  return {.size_before = in.getSizeBefore(),
          .import = ImportId(in.getImportId()),
          .voids = in.getVoids(),
          .sources = get_texts<std::vector<std::string>>(in.getSources()),
          .format = in.getFormat(),
          .span = read(in.getSpan()),
          .covers = read(in.getCovers()),
          .notes = get_texts<std::vector<std::string>>(in.getNotes()),
          .counts = {in.getRows(), in.getRepeats(), in.getUpdates(), in.getLeftOut(), in.getBadRows()},
          .blocks = get_each<std::vector<BatchEnd::BlockEntry>>(in.getBlocks(), read_block),
          .retired = get_each<std::vector<BatchEnd::Rows>>(in.getRetired(), read_rows),
          .restored = get_each<std::vector<BatchEnd::Rows>>(in.getRestored(), read_rows),
          .accounts = get_texts<std::vector<RoleId>>(in.getAccounts()),
          .accounts_since = instant_of(in.getAccountsSince()),
          .gives_cluster = in.getGivesCluster()};
}

}  // namespace fairledger::storage
