// Waypoints, snapshots and receipts.
#include "ledger/storage/codec.h"
#include "ledger/storage/event_fields.h"
#include "ledger/storage/message.h"
#include "schemas/derived.capnp.h"

namespace fairledger::storage {
using Snapshot = schema::Snapshot;
using State = AllocatorState;

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Agent> auto& agent) {
  field(agent.id, &Out::initId, &In::getId);
  field(agent.total, &Out::initResources, &In::getResources);
  field(agent.draining, &Out::setDraining, &In::getDraining);
  field(agent.labels, &Out::initTraits, &In::getTraits);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Framework> auto& framework) {
  field(framework.declared, &Out::initDeclared, &In::getDeclared);
  field(framework.suppressed, &Out::initSuppressed, &In::getSuppressed);
  field(framework.has_declared_jobs, &Out::setHasDeclaredJobs, &In::getHasDeclaredJobs);
  field(framework.longest_run, &Out::setLongestRun, &In::getLongestRun);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Job> auto& job) {
  field(job.declared, &Out::initDeclared, &In::getDeclared);
  field(job.submitted, &Out::setSubmitted, &In::getSubmitted);
  field(job.waiting, &Out::setWaiting, &In::getWaiting);
  field(job.started, &Out::setStarted, &In::getStarted);
  field(job.partition, &Out::initPartition, &In::getPartition);
  field.flagged(job.ages_from, &Out::setAgesFrom, &In::getAgesFrom, &Out::setIsPutOff, &In::getIsPutOff);
  field.flagged(job.admitted, &Out::setAdmitted, &In::getAdmitted, &Out::setIsAdmitted, &In::getIsAdmitted);
  field(job.is_inadmissible, &Out::setIsInadmissible, &In::getIsInadmissible);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Task> auto& task) {
  field(task.group, &Out::initTasks, &In::getTasks);
  field(task.framework, &Out::initFramework, &In::getFramework);
  field(task.role, &Out::initRole, &In::getRole);
  field(task.agent, &Out::initAgent, &In::getAgent);
  field(task.started, &Out::setStarted, &In::getStarted);
  field(task.partition, &Out::initPartition, &In::getPartition);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::OpenOffer> auto& open) {
  field(open.offer, &Out::initOffer, &In::getOffer);
  field(open.made, &Out::setMade, &In::getMade);
  field(open.kept, &Out::setKept, &In::getKept);
  field(open.cycle, &Out::setCycle, &In::getCycle);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Outbid> auto& place) {
  field(place.recipient.framework, &Out::initFramework, &In::getFramework);
  field(place.recipient.role, &Out::initRole, &In::getRole);
  field(place.recipient.user, &Out::initUser, &In::getUser);
  field(place.agent, &Out::initAgent, &In::getAgent);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Filter> auto& filter) {
  field(filter.refused, &Out::initRefused, &In::getRefused);
  field(filter.expires, &Out::setExpires, &In::getExpires);
  if constexpr (is_written<decltype(filter)>) {
    write(field.out.initOf(), State::Outbid{filter.recipient, filter.agent});
  } else {
    const auto [recipient, agent] = read<State::Outbid>(field.in.getOf());
    std::tie(filter.recipient, filter.agent) = std::tie(recipient, agent);
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::GrantCount> auto& count) {
  field(count.path, &Out::initPath, &In::getPath);
  field(count.grants, &Out::setGrants, &In::getGrants);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State::Usage> auto& usage) {
  field(usage.role, &Out::initRole, &In::getRole);
  field(usage.user, &Out::initUser, &In::getUser);
  field(usage.partition, &Out::initPartition, &In::getPartition);
  field(usage.since, &Out::setSince, &In::getSince);
  if constexpr (is_written<decltype(usage)>) {
    field.out.setAmountHigh(static_cast<std::uint64_t>(usage.amount >> 64U));
    field.out.setAmountLow(static_cast<std::uint64_t>(usage.amount));
    field.out.setAtTickHigh(static_cast<std::uint64_t>(usage.amount_at_tick >> 64U));
    field.out.setAtTickLow(static_cast<std::uint64_t>(usage.amount_at_tick));
  } else {
    usage.amount = static_cast<Int128>(Uint128{field.in.getAmountHigh()} << 64U | field.in.getAmountLow());
    usage.amount_at_tick = static_cast<Int128>(Uint128{field.in.getAtTickHigh()} << 64U | field.in.getAtTickLow());
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<State> auto& state) {
  field(state.now, &Out::setNow, &In::getNow);
  field(state.last_cycle_time, &Out::setLastCycleTime, &In::getLastCycleTime);
  field(state.last_cycle, &Out::setLastCycle, &In::getLastCycle);
  field(state.last_offer, &Out::setLastOffer, &In::getLastOffer);
  field(state.policy, &Out::initPolicy, &In::getPolicy);
  field(state.agents, &Out::initAgents, &In::getAgents);
  field(state.frameworks, &Out::initFrameworks, &In::getFrameworks);
  field(state.jobs, &Out::initJobs, &In::getJobs);
  field(state.tasks, &Out::initTasks, &In::getTasks);
  field(state.offers, &Out::initOffers, &In::getOffers);
  field(state.filters, &Out::initFilters, &In::getFilters);
  field(state.outbid, &Out::initOutbid, &In::getOutbid);
  field(state.grant_counts, &Out::initGrantCounts, &In::getGrantCounts);
  field(state.usage, &Out::initUsage, &In::getUsage);
  field(state.last_backfill, &Out::setLastBackfill, &In::getLastBackfill);
  field(state.spent, &Out::initSpent, &In::getSpent);
  field(state.rules, &Out::setRules, &In::getRules);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Waypoint> auto& waypoint) {
  field(waypoint.size, &Out::setSize, &In::getSize);
  field(waypoint.time, &Out::setTime, &In::getTime);
  field(waypoint.cycles, &Out::setCycles, &In::getCycles);
  field(waypoint.policy_changes, &Out::setPolicyChanges, &In::getPolicyChanges);
  field(waypoint.versions.format, &Out::setFormatVersion, &In::getFormatVersion);
  field(waypoint.versions.rules, &Out::setRulesVersion, &In::getRulesVersion);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Receipt> auto& receipt) {
  field(receipt.size, &Out::setSize, &In::getSize);
  field(receipt.time, &Out::setTime, &In::getTime);
  field(receipt.events, &Out::setEvents, &In::getEvents);
  field(receipt.lost, &Out::initLost, &In::getLost);
}

std::string encode(const Waypoint& waypoint) {
  return canonical_bytes<schema::Waypoint>([&](schema::Waypoint::Builder out) {
    write(out, waypoint);
    auto* next = out.initFrontier(static_cast<unsigned>(waypoint.frontier.size() * sizeof(Digest))).begin();
    for (const Digest& digest : waypoint.frontier) {
      next = std::ranges::copy(digest, next).out;
    }
  });
}

Waypoint decode_waypoint(std::string_view bytes) {
  return read_message<schema::Waypoint>(bytes, [](schema::Waypoint::Reader in) {
    auto waypoint = read<Waypoint>(in);
    const capnp::Data::Reader frontier = in.getFrontier();
    for (std::size_t start = 0; start + sizeof(Digest) <= frontier.size(); start += sizeof(Digest)) {
      std::copy_n(frontier.begin() + start, sizeof(Digest), waypoint.frontier.emplace_back().begin());
    }
    return waypoint;
  });
}

std::string encode(const Receipts::Entry& entry) {
  return canonical_bytes<schema::Receipt>([&](schema::Receipt::Builder out) {
    const auto& [retry, receipt] = entry;
    out.setKey({retry.key.data(), retry.key.size()});
    out.setRequest({retry.request.data(), retry.request.size()});
    write(out, receipt);
  });
}

Receipts::Entry decode_receipt(std::string_view bytes) {
  return read_message<schema::Receipt>(bytes, [](schema::Receipt::Reader in) {
    if (in.getKey().size() != sizeof(Digest) || in.getRequest().size() != sizeof(Digest)) {
      report_damage("it has a key of the wrong size");
    }
    RetryKey retry;
    std::copy_n(in.getKey().begin(), sizeof(Digest), retry.key.begin());
    std::copy_n(in.getRequest().begin(), sizeof(Digest), retry.request.begin());
    return Receipts::Entry{retry, read<Receipt>(in)};
  });
}

std::string encode(const AllocatorState& state) {
  return canonical_bytes<Snapshot>([&](Snapshot::Builder out) {
    out.setVersion(snapshot_version);
    write(out, state);
  });
}

bool is_current_snapshot(std::string_view bytes) {
  return read_message<Snapshot>(bytes, [](Snapshot::Reader in) { return in.getVersion() == snapshot_version; });
}

AllocatorState decode_state(std::string_view bytes) {
  return read_message<Snapshot>(bytes, [](Snapshot::Reader in) { return read<State>(in); });
}

}  // namespace fairledger::storage
