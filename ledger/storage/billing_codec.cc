#include "ledger/storage/message.h"

namespace fairledger::storage {
namespace {

using Entry = schema::BillingEntry;

void write_wide(schema::Wide::Builder out, Int128 value) {
  out.setHigh(static_cast<std::int64_t>(value >> 64U));
  out.setLow(static_cast<std::uint64_t>(value));
}

Int128 read_wide(schema::Wide::Reader in) { return Int128{in.getHigh()} << 64U | in.getLow(); }

Kind kind_in(capnp::Text::Reader text) { return text.size() == 0 ? Kind() : Kind(text_of(text)); }

Month month_in(std::int32_t wire) {
  if (wire < 12 * 1900 || wire >= 12 * 9999) {
    report_damage("it names a month that is out of range");
  }
  return {wire};
}

Money price_in(std::int64_t wire) {
  if (wire < 0 || wire > Rates::highest_price) {
    report_damage("it has a price that is out of range");
  }
  return {wire};
}

void write_price(Entry::Price::Builder out, const std::pair<const Kind, Money>& price) {
  put(out, &Entry::Price::Builder::initResource, price.first);
  out.setPrice(static_cast<std::int64_t>(price.second.billionths));
}

std::map<Kind, Money> read_prices(capnp::List<Entry::Price>::Reader in) {
  std::map<Kind, Money> prices;
  for (const Entry::Price::Reader price : in) {
    prices[kind_in(price.getResource())] = price_in(price.getPrice());
  }
  return prices;
}

// Rates and lines both say whose use they are about.
template <class Out>
void write_subject(Out& out, const auto& subject) {
  put(out, &Out::initPartition, subject.partition);
  put(out, &Out::initQos, subject.qos);
  put(out, &Out::initRole, subject.role);
  put(out, &Out::initUser, subject.user);
}

void write_rate(Entry::Rate::Builder out, const RateEntry& rate) {
  write_subject(out, rate);
  write(out.initPeriod(), rate.period);
  put_each(out, &Entry::Rate::Builder::initPrices, rate.prices, write_price);
}

RateEntry read_rate(Entry::Rate::Reader in) {
  return {Name(text_of(in.getPartition())), Name(text_of(in.getQos())), RoleId(text_of(in.getRole())),
          UserId(text_of(in.getUser())),    read(in.getPeriod()),       read_prices(in.getPrices())};
}

void write_line(Entry::Line::Builder out, const BillLine& line) {
  using Out = Entry::Line::Builder;
  write_subject(out, line);
  put(out, &Out::initResource, line.resource);
  out.setPrice(static_cast<std::int64_t>(line.price.billionths));
  write_wide(out.initUsed(), line.used.count);
  write_wide(out.initAmount(), line.amount.billionths);
  out.setMonth(line.month.since_year_0);
  out.setCredit(number(line.credit));
  put(out, &Out::initJob, line.job);
  put(out, &Out::initReason, line.reason);
  put(out, &Out::initActor, line.actor);
}

std::vector<BillLine> read_lines(capnp::List<Entry::Line>::Reader lines) {
  return get_each<std::vector<BillLine>>(lines, [](Entry::Line::Reader in) {
    return BillLine{RoleId(text_of(in.getRole())),
                    UserId(text_of(in.getUser())),
                    Name(text_of(in.getPartition())),
                    Name(text_of(in.getQos())),
                    kind_in(in.getResource()),
                    price_in(in.getPrice()),
                    {read_wide(in.getUsed())},
                    {read_wide(in.getAmount())},
                    month_in(in.getMonth()),
                    EntryNumber(in.getCredit()),
                    JobId(text_of(in.getJob())),
                    in.getReason(),
                    in.getActor()};
  });
}

void write_entry_body(Entry::Builder entry, const MonthClosed& closed) {
  using Out = Entry::MonthClosed::Builder;
  const Bill& bill = closed.bill;
  Out out = entry.initMonthClosed();
  out.setMonth(bill.month.since_year_0);
  write(out.initPeriod(), bill.period);
  put(out, &Out::initZone, bill.zone);
  out.setBasis(closed.basis);
  put(out, &Out::initCurrency, bill.rates.currency);
  put_each(out, &Out::initPrices, bill.rates.prices, write_price);
  put_each(out, &Out::initRates, bill.rates.entries, write_rate);
  put_each(out, &Out::initLines, bill.lines, write_line);
  put_each(out, &Out::initCredits, bill.credits, write_line);
  put_each(out, &Out::initAdjustments, bill.adjustments, write_line);
  put_each(out, &Out::initUnpriced, bill.unpriced, write_line);
  put_texts(out, &Out::initGaps, bill.gaps);
  put_texts(out, &Out::initUnmatchedPrices, bill.unmatched_prices);
  put_texts(out, &Out::initNotes, bill.notes);
}

MonthClosed read_month_closed(Entry::MonthClosed::Reader in) {
  using Texts = std::vector<std::string>;
  const Rates rates{read_prices(in.getPrices()), in.getCurrency(),
                    get_each<std::vector<RateEntry>>(in.getRates(), read_rate)};
  return {{month_in(in.getMonth()), read(in.getPeriod()), in.getZone(), rates, read_lines(in.getLines()),
           read_lines(in.getCredits()), read_lines(in.getAdjustments()), read_lines(in.getUnpriced()),
           get_texts<Texts>(in.getGaps()), get_texts<Texts>(in.getUnmatchedPrices()), get_texts<Texts>(in.getNotes())},
          in.getBasis()};
}

void write_entry_body(Entry::Builder entry, const Credit& credit) {
  using Out = Entry::Credit::Builder;
  Out out = entry.initCredit();
  out.setMonth(credit.month.since_year_0);
  put(out, &Out::initRole, credit.role);
  write_wide(out.initAmount(), credit.amount.billionths);
  if (credit.job) {
    put(out, &Out::initJob, credit.job->job);
    write(out.initSubmitted(), credit.job->submitted);
  }
  put(out, &Out::initReason, credit.reason);
}

Credit read_credit(Entry::Credit::Reader in) {
  const CreditedJob job{JobId(text_of(in.getJob())), read(in.getSubmitted())};
  return {month_in(in.getMonth()),
          RoleId(text_of(in.getRole())),
          {read_wide(in.getAmount())},
          in.hasJob() ? std::optional(job) : std::nullopt,
          in.getReason()};
}

void write_entry_body(Entry::Builder entry, const BudgetGrant& grant) {
  using Out = Entry::Grant::Builder;
  Out out = entry.initGrant();
  put(out, &Out::initRole, grant.role);
  put(out, &Out::initCurrency, grant.unit.currency);
  put(out, &Out::initResource, grant.unit.resource);
  write_wide(out.initAmount(), grant.amount.billionths);
  write(out.initPeriod(), grant.period);
  put(out, &Out::initReason, grant.reason);
}

BudgetGrant read_grant(Entry::Grant::Reader in) {
  return {RoleId(text_of(in.getRole())),
          {in.getCurrency(), kind_in(in.getResource())},
          {read_wide(in.getAmount())},
          read(in.getPeriod()),
          in.getReason()};
}

}  // namespace

void write(Entry::Builder out, const BillingEntry& entry) {
  out.setNumber(number(entry.stamp.number));
  out.setMade(to_wire(entry.stamp.made));
  put(out, &Entry::Builder::initActor, entry.stamp.actor);
  put(out, &Entry::Builder::initRetryKey, entry.stamp.retry_key);
  std::visit([&](const auto& body) { write_entry_body(out, body); }, entry.body);
}

BillingEntry read(Entry::Reader in) {
  const EntryStamp stamp{EntryNumber(in.getNumber()), instant_of(in.getMade()), in.getActor(), in.getRetryKey()};
  switch (in.which()) {
    case Entry::CREDIT:
      return {stamp, read_credit(in.getCredit())};
    case Entry::GRANT:
      return {stamp, read_grant(in.getGrant())};
    case Entry::MONTH_CLOSED:
      return {stamp, read_month_closed(in.getMonthClosed())};
  }
  report_damage("it is a billing entry of an unknown type");
}

}  // namespace fairledger::storage
