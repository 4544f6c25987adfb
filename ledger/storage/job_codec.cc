// Blocks of observed jobs.
#include <numeric>
#include <span>

#include "ledger/storage/fields.h"
#include "ledger/storage/message.h"

namespace fairledger::storage {
namespace {

using ColumnOut = schema::Column::Builder;
using Column = JobBlock::Column;

template <class Stored>
bool store_if_it_fits(ColumnOut& out, typename capnp::List<Stored>::Builder (ColumnOut::*init)(unsigned),
                      const Column& column, std::int64_t largest) {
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

void write_column(ColumnOut out, const Column& column) {
  if (column.empty()) {
    return;
  }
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
Column read_column(schema::Column::Reader in, std::size_t rows, std::int64_t least, std::int64_t most) {
  Column column(rows, in.getBase());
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

// A column of zeros comes back empty.
Column read_optional_column(schema::Column::Reader in, std::size_t rows, std::int64_t most) {
  return in.isConstant() && in.getBase() == 0 ? Column() : read_column(in, rows, 0, most);
}

void write_texts(schema::JobBlock::Texts::Builder out, const JobBlock::Texts& texts) {
  if (texts.ends.empty()) {
    return;
  }
  Column sizes(texts.ends.size());
  std::adjacent_difference(texts.ends.begin(), texts.ends.end(), sizes.begin());
  out.setValues(static_cast<std::uint32_t>(sizes.size()));
  out.setBytes(kj::arrayPtr(texts.bytes.data(), texts.bytes.size()).asBytes());
  write_column(out.initSizes(), sizes);
  // Where every row has a value of its own, as with names, the numbers only count the rows.
  const bool counts_rows = texts.ends.size() == texts.numbers.size();
  write_column(out.initNumbers(), counts_rows ? Column() : texts.numbers);
}

JobBlock::Texts read_texts(schema::JobBlock::Texts::Reader in, std::size_t rows) {
  if (in.getValues() > rows) {
    report_damage("it has more texts than rows");
  }
  JobBlock::Texts texts{{in.getBytes().asChars().begin(), in.getBytes().size()},
                        read_column(in.getSizes(), in.getValues(), 0, std::ssize(in.getBytes())),
                        read_optional_column(in.getNumbers(), rows, in.getValues())};
  std::partial_sum(texts.ends.begin(), texts.ends.end(), texts.ends.begin());
  if (!texts.ends.empty() && texts.ends.back() != std::ssize(texts.bytes)) {
    report_damage("it has texts of other sizes than their bytes");
  }
  if (in.getValues() == rows) {
    texts.numbers.resize(rows);
    std::iota(texts.numbers.begin(), texts.numbers.end(), 1);
  }
  return texts;
}

template <class List>
void put_each(schema::JobBlock::Builder out, List (schema::JobBlock::Builder::*init)(unsigned), const auto& values,
              auto write_one) {
  List list = values.empty() ? List(nullptr) : (out.*init)(static_cast<unsigned>(values.size()));
  for (unsigned index = 0; const auto& value : values) {
    write_one(list[index++], value);
  }
}

void write_shapes(schema::JobBlock::Builder out, std::span<const Resources> shapes) {
  std::map<Kind, Column> by_kind;
  for (std::size_t row = 0; row < shapes.size(); ++row) {
    for (const auto& [kind, amount] : shapes[row]) {
      by_kind.try_emplace(kind, shapes.size()).first->second[row] = amount.thousandths();
    }
  }
  std::vector<Kind> kinds;
  std::ranges::transform(by_kind, std::back_inserter(kinds), [](const auto& entry) { return entry.first; });
  out.setShapes(static_cast<std::uint32_t>(shapes.size()));
  put(out, &schema::JobBlock::Builder::initShapeKinds, kinds);
  put_each(out, &schema::JobBlock::Builder::initShapeAmounts, by_kind,
           [](ColumnOut column, const auto& entry) { write_column(column, entry.second); });
}

std::vector<Resources> read_shapes(schema::JobBlock::Reader in) {
  const auto kinds = read<std::vector<Kind>>(in.getShapeKinds());
  if (in.getShapes() > 2 * in.getRows() || in.getShapeAmounts().size() != kinds.size() ||
      std::ranges::adjacent_find(kinds, std::greater_equal()) != kinds.end()) {
    report_damage("it is a block of jobs with the wrong number of shapes");
  }
  std::vector<Resources> shapes(in.getShapes() + 1);
  for (unsigned kind = 0; kind < kinds.size(); ++kind) {
    const Column amounts = read_column(in.getShapeAmounts()[kind], in.getShapes(), 0, Amount::max().thousandths());
    for (std::size_t row = 0; row < amounts.size(); ++row) {
      shapes[row + 1].add(kinds[kind], Amount::thousandths(amounts[row]));
    }
  }
  return shapes;
}

constexpr std::int64_t longest_span = (latest_time - earliest_time).count();

void read_details(schema::JobBlock::Reader in, JobBlock& block) {
  if (in.getDetails().size() > block.details.size() || in.getTexts().size() > block.texts.size()) {
    report_damage("it is a block of jobs with the wrong number of details");
  }
  block.shapes = read_shapes(in);
  for (unsigned detail = 0; detail < in.getDetails().size(); ++detail) {
    const bool is_shape = detail == JobBlock::other_shape || detail == JobBlock::requested_shape;
    std::int64_t most = is_shape ? in.getShapes() : longest_span;
    if (detail >= JobBlock::first_measure) {
      const Measure& measure = measures.at(detail - JobBlock::first_measure);
      most = measure.most / measure.step + 1;
    }
    block.details.at(detail) = read_optional_column(in.getDetails()[detail], block.size(), most);
  }
  for (unsigned text = 0; text < in.getTexts().size(); ++text) {
    block.texts.at(text) = read_texts(in.getTexts()[text], block.size());
  }
}

}  // namespace

void write_job_block(schema::JobBlock::Builder out, const JobBlock& block) {
  using Out = schema::JobBlock::Builder;
  out.setRows(static_cast<std::uint32_t>(block.size()));
  out.setIds(kj::arrayPtr(block.ids.data(), block.ids.size()).asBytes());
  put(out, &Out::initNames, block.names);
  put_each(out, &Out::initColumns, block.columns, write_column);
  put(out, &Out::initKinds, block.kinds);
  put_each(out, &Out::initAmounts, block.amounts, write_column);
  if (!std::ranges::all_of(block.details, &Column::empty)) {
    put_each(out, &Out::initDetails, block.details, write_column);
  }
  if (std::ranges::any_of(block.texts, [](const JobBlock::Texts& texts) { return !texts.ends.empty(); })) {
    put_each(out, &Out::initTexts, block.texts, write_texts);
  }
  write_shapes(out, std::span(block.shapes).subspan(1));
}

JobBlock read_job_block(schema::JobBlock::Reader in) {
  const std::size_t rows = in.getRows();
  if (rows > JobBlockBuilder::full_size || in.getColumns().size() != JobBlock::field_count ||
      in.getAmounts().size() != in.getKinds().size()) {
    report_damage("it is a block of jobs with the wrong number of rows or columns");
  }
  JobBlock block{.ids = {in.getIds().asChars().begin(), in.getIds().size()},
                 .names = read<std::vector<Name>>(in.getNames()),
                 .kinds = read<std::vector<Kind>>(in.getKinds())};
  for (const schema::Column::Reader column : in.getAmounts()) {
    block.amounts.push_back(read_column(column, rows, 0, Amount::max().thousandths()));
  }
  for (unsigned field = 0; field < JobBlock::field_count; ++field) {
    const bool is_name = field >= JobBlock::user && field <= JobBlock::agent;
    block.columns[field] = read_column(in.getColumns()[field], rows, field >= JobBlock::submit ? -longest_span : 0,
                                       is_name ? std::ssize(block.names) - 1 : longest_span);
  }
  read_details(in, block);
  return block;
}

}  // namespace fairledger::storage
