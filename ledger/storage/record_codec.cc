#include "allocator/resource_text.h"
#include "ledger/storage/billing_fields.h"
#include "ledger/storage/codec.h"
#include "ledger/storage/event_fields.h"
#include "ledger/storage/import_fields.h"
#include "ledger/storage/message.h"

namespace fairledger::storage {

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Versions> auto& versions) {
  field(versions.format, &Out::setFormatVersion, &In::getFormatVersion);
  field(versions.rules, &Out::setRulesVersion, &In::getRulesVersion);
  if (versions.format == 0 || versions.format > ledger_format_version) {
    report_damage("it names format {}, and the head marker does not", versions.format);
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Opening> auto& opening) {
  field(opening.kind, &Out::setObserved, &In::getObserved);
  field(opening.simulated, &Out::setSimulated, &In::getSimulated);
  field(opening.from_import, &Out::setFromImport, &In::getFromImport);
  field(opening.notes, &Out::initNotes, &In::getNotes);
  list_fields(field, opening.versions);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Gap> auto& gap) {
  field(gap.until, &Out::setUntil, &In::getUntil);
  field(gap.reason, &Out::initReason, &In::getReason);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Metered> auto& metered) {
  field(metered.task, &Out::initTask, &In::getTask);
  field(metered.from, &Out::setFrom, &In::getFrom);
  field(metered.held, &Out::initHeld, &In::getHeld);
}

namespace {

using RecordOut = schema::Record::Builder;

template <class Fill>
std::string record_bytes(Instant time, const Effects& effects, Fill fill) {
  return canonical_bytes<schema::Record>([&](RecordOut out) {
    out.setTime(to_wire(time));
    fill(out);
    if (effects != Effects()) {
      write(out.initEffects(), effects);
    }
  });
}

void write_body(RecordOut out, const Opening& opening) { write(out.initOpening(), opening); }
void write_body(RecordOut out, const Upgrade& upgrade) { write(out.initUpgrade(), upgrade.versions); }
void write_body(RecordOut out, const Gap& gap) { write(out.initGap(), gap); }
void write_body(RecordOut out, const JobBlock& block) { write_job_block(out.initJobs(), block); }
void write_body(RecordOut out, const BatchEnd& batch) { write(out.initBatchEnd(), batch); }
void write_body(RecordOut out, const BillingEntry& entry) { write(out.initBilling(), entry); }
void write_body(RecordOut out, const Tick& /*tick*/) { out.setTick(); }
void write_body(RecordOut out, const Metered& metered) { write(out.initMetered(), metered); }
void write_body(RecordOut out, const WorkloadBlock& block) {
  write(out.initWorkloads(static_cast<unsigned>(block.workloads.size())), block.workloads);
}
void write_body(RecordOut out, const ListedAgents& listed) {
  write(out.initListedAgents(static_cast<unsigned>(listed.agents.size())), listed.agents);
}

Cycle read_cycle(schema::Cycle::Reader in, Effects timeouts, bool with_offers) {
  Cycle cycle{CycleNumber(in.getNumber()), std::move(timeouts),
              with_offers ? read<std::vector<Offer>>(in.getOffers()) : std::vector<Offer>(),
              read<std::vector<PlannedStart>>(in.getPlanned()), in.getCutAfter()};
  for (OfferId previous{}; Offer & offer : cycle.offers) {
    previous = offer.id = offer.id == OfferId() ? OfferId(number(previous) + 1) : offer.id;
  }
  return cycle;
}

Record read_record(schema::Record::Reader in, bool with_offers) {
  const auto time = read<Instant>(in.getTime());
  if (time < earliest_time || time > latest_time) {
    report_damage("its time is out of range");
  }
  const auto effects = [&] { return in.hasEffects() ? read<Effects>(in.getEffects()) : Effects(); };
  switch (in.which()) {
    case schema::Record::OPENING:
      return {time, read<Opening>(in.getOpening())};
    case schema::Record::UPGRADE:
      return {time, Upgrade{read<Versions>(in.getUpgrade())}};
    case schema::Record::EVENT:
      return {time, AppliedEvent{read<Event>(in.getEvent()), effects()}};
    case schema::Record::CYCLE:
      return {time, read_cycle(in.getCycle(), effects(), with_offers)};
    case schema::Record::GAP:
      return {time, read<Gap>(in.getGap())};
    case schema::Record::JOBS:
      return {time, read_job_block(in.getJobs())};
    case schema::Record::BATCH_END:
      return {time, read<BatchEnd>(in.getBatchEnd())};
    case schema::Record::BILLING:
      return {time, read<BillingEntry>(in.getBilling())};
    case schema::Record::TICK:
      return {time, Tick()};
    case schema::Record::METERED:
      return {time, read<Metered>(in.getMetered())};
    case schema::Record::WORKLOADS:
      return {time, WorkloadBlock{read<std::vector<ObservedWorkload>>(in.getWorkloads())}};
    case schema::Record::LISTED_AGENTS:
      return {time, ListedAgents{read<std::vector<AgentAdded>>(in.getListedAgents())}};
  }
  report_damage("it is of an unknown type");
}

}  // namespace

Resources read_resources(capnp::List<schema::Resource>::Reader in) {
  Resources resources;
  for (const auto resource : in) {
    if (resource.getAmount() < 0 || resource.getAmount() > Amount::max().thousandths()) {
      report_damage("it has an amount of {} thousandths", resource.getAmount());
    }
    const Kind kind(text_of(resource.getKind()));
    if (resources.size() == max_kinds || !resources[kind].is_zero()) {
      report_damage("it has resource {} twice, or more than {} resources", quote(kind.text()), max_kinds);
    }
    resources.add(kind, Amount::thousandths(resource.getAmount()));
  }
  return resources;
}

std::string encode(Instant time, const Event& event, const Effects& effects) {
  return record_bytes(time, effects, [&](RecordOut out) { write(out.initEvent(), event); });
}

std::string encode(Instant time, const Cycle& cycle) {
  return record_bytes(time, cycle.timeouts, [&](RecordOut out) {
    schema::Cycle::Builder body = out.initCycle();
    body.setNumber(number(cycle.number));
    body.setCutAfter(cycle.cut_after);
    put(body, &schema::Cycle::Builder::initOffers, cycle.offers);
    put(body, &schema::Cycle::Builder::initPlanned, cycle.planned);
    for (unsigned index = 0; index < cycle.offers.size(); ++index) {  // zeros compress, and a count does not
      if (number(cycle.offers[index].id) == (index == 0 ? 0 : number(cycle.offers[index - 1].id)) + 1) {
        body.getOffers()[index].setId(0);
      }
    }
  });
}

std::string encode(const Record& record) {
  return std::visit(Overloaded{[&](const AppliedEvent& body) { return encode(record.time, body.event, body.effects); },
                               [&](const Cycle& body) { return encode(record.time, body); },
                               [&](const auto& body) {
                                 return record_bytes(record.time, {}, [&](RecordOut out) { write_body(out, body); });
                               }},
                    record.body);
}

RecordHeader peek_record(std::string_view bytes) {
  return read_message<schema::Record>(bytes, [](schema::Record::Reader in) {
    RecordHeader header{read<Instant>(in.getTime()), in.isCycle(), in.isEvent() && in.getEvent().isPolicyChanged()};
    header.is_jobs = in.isJobs() || in.isWorkloads();
    header.is_billing = in.isBilling();
    header.is_listed_agents = in.isListedAgents();
    if (in.isOpening()) {
      header.versions = read<Versions>(in.getOpening());
    } else if (in.isUpgrade()) {
      header.versions = read<Versions>(in.getUpgrade());
    }
    return header;
  });
}

Record decode_record(std::string_view bytes, bool with_offers) {
  return read_message<schema::Record>(bytes, [&](schema::Record::Reader in) { return read_record(in, with_offers); });
}

}  // namespace fairledger::storage
