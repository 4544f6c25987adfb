#pragma once

#include "ledger/storage/note_fields.h"

// Billing entries.
namespace fairledger::storage {

// An entry of a map: a price, or a label.
template <class Out, class In, class Entry>
requires requires(Entry entry) { entry.second; }
void list_fields(Fields<Out, In> field, Entry& entry) {
  if constexpr (Like<decltype(entry.second), Money>) {
    field(entry.first, &Out::initResource, &In::getResource);
    field(entry.second, &Out::setPrice, &In::getPrice);
  } else {
    field(entry.first, &Out::initKey, &In::getKey);
    field(entry.second, &Out::initValue, &In::getValue);
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<RateEntry> auto& rate) {
  field(rate.partition, &Out::initPartition, &In::getPartition);
  field(rate.qos, &Out::initQos, &In::getQos);
  field(rate.role, &Out::initRole, &In::getRole);
  field(rate.user, &Out::initUser, &In::getUser);
  field(rate.period, &Out::initPeriod, &In::getPeriod);
  field(rate.prices, &Out::initPrices, &In::getPrices);
  field(rate.state, &Out::initState, &In::getState);
  field(rate.node_labels, &Out::initNodeLabels, &In::getNodeLabels);
  field(rate.node_feature, &Out::initNodeFeature, &In::getNodeFeature);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Rates> auto& rates) {
  field(rates.currency, &Out::initCurrency, &In::getCurrency);
  field(rates.prices, &Out::initPrices, &In::getPrices);
  field(rates.entries, &Out::initRates, &In::getRates);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BillLine> auto& line) {
  field(line.role, &Out::initRole, &In::getRole);
  field(line.user, &Out::initUser, &In::getUser);
  field(line.partition, &Out::initPartition, &In::getPartition);
  field(line.qos, &Out::initQos, &In::getQos);
  field(line.resource, &Out::initResource, &In::getResource);
  field(line.price, &Out::setPrice, &In::getPrice);
  field(line.used.count, &Out::initUsed, &In::getUsed);
  field(line.amount.billionths, &Out::initAmount, &In::getAmount);
  field(line.month, &Out::setMonth, &In::getMonth);
  field(line.entry, &Out::setEntry, &In::getEntry);
  field(line.job, &Out::initJob, &In::getJob);
  field(line.reason, &Out::initReason, &In::getReason);
  field(line.actor, &Out::initActor, &In::getActor);
  field(line.is_charge, &Out::setIsCharge, &In::getIsCharge);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<MonthClosed> auto& closed) {
  field(closed.basis, &Out::setBasis, &In::getBasis);
  field(closed.bill.month, &Out::setMonth, &In::getMonth);
  field(closed.bill.period, &Out::initPeriod, &In::getPeriod);
  field(closed.bill.zone, &Out::initZone, &In::getZone);
  field(closed.bill.lines, &Out::initLines, &In::getLines);
  field(closed.bill.credits, &Out::initCredits, &In::getCredits);
  field(closed.bill.adjustments, &Out::initAdjustments, &In::getAdjustments);
  field(closed.bill.unpriced, &Out::initUnpriced, &In::getUnpriced);
  field(closed.bill.caveats, &Out::initCaveats, &In::getCaveats);
  field(closed.bill.unmatched_prices, &Out::initUnmatchedPrices, &In::getUnmatchedPrices);
  field(closed.bill.notes, &Out::initNotes, &In::getNotes);
  list_fields(field, closed.bill.rates);
  if constexpr (!is_written<decltype(closed)>) {
    for (const capnp::Text::Reader gap : field.in.getGaps()) {
      closed.bill.caveats.push_back({NoteCode(note_codes::gap), gap});
    }
    add_remarks(closed.bill.unmatched_prices, field.in.getUnmatchedRemarks());
    add_remarks(closed.bill.notes, field.in.getRemarks());
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<CreditedJob> auto& job) {
  field(job.job, &Out::initJob, &In::getJob);
  field(job.submitted, &Out::initSubmitted, &In::getSubmitted);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Credit> auto& credit) {
  field(credit.month, &Out::setMonth, &In::getMonth);
  field(credit.role, &Out::initRole, &In::getRole);
  field(credit.amount.billionths, &Out::initAmount, &In::getAmount);
  field(credit.named, &Out::initJob, &In::getJob);
  field(credit.jobs, &Out::initJobs, &In::getJobs);
  field(credit.reason, &Out::initReason, &In::getReason);
  if constexpr (!is_written<decltype(credit)>) {
    if (field.in.hasSubmitted()) {  // before format 3, a credit was for one job
      list_fields(field, credit.jobs.emplace_back());
    }
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BudgetGrant> auto& grant) {
  field(grant.role, &Out::initRole, &In::getRole);
  field(grant.unit.currency, &Out::initCurrency, &In::getCurrency);
  field(grant.unit.resource, &Out::initResource, &In::getResource);
  field(grant.amount.billionths, &Out::initAmount, &In::getAmount);
  field(grant.period, &Out::initPeriod, &In::getPeriod);
  field(grant.reason, &Out::initReason, &In::getReason);
  field(grant.name, &Out::initName, &In::getName);
  field(grant.renews_after_months, &Out::setRenewsAfterMonths, &In::getRenewsAfterMonths);
  field(grant.zone, &Out::initZone, &In::getZone);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Charge> auto& charge) {
  field(charge.month, &Out::setMonth, &In::getMonth);
  field(charge.role, &Out::initRole, &In::getRole);
  field(charge.amount.billionths, &Out::initAmount, &In::getAmount);
  field(charge.reason, &Out::initReason, &In::getReason);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Voiding> auto& voiding) {
  field(voiding.entry, &Out::setEntry, &In::getEntry);
  field(voiding.reason, &Out::initReason, &In::getReason);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Correction> auto& correction) {
  field(correction.month, &Out::setMonth, &In::getMonth);
  field(correction.reason, &Out::initReason, &In::getReason);
  list_fields(field, correction.rates);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BillingEntry> auto& entry) {
  field(entry.stamp.number, &Out::setNumber, &In::getNumber);
  field(entry.stamp.made, &Out::setMade, &In::getMade);
  field(entry.stamp.actor, &Out::initActor, &In::getActor);
  field(entry.stamp.retry_key, &Out::initRetryKey, &In::getRetryKey);
  if (!(field.template one_of<Credit>(entry.body, &Out::initCredit, &In::getCredit, &In::isCredit) ||
        field.template one_of<BudgetGrant>(entry.body, &Out::initGrant, &In::getGrant, &In::isGrant) ||
        field.template one_of<MonthClosed>(entry.body, &Out::initMonthClosed, &In::getMonthClosed,
                                           &In::isMonthClosed) ||
        field.template one_of<Charge>(entry.body, &Out::initCharge, &In::getCharge, &In::isCharge) ||
        field.template one_of<Voiding>(entry.body, &Out::initVoiding, &In::getVoiding, &In::isVoiding) ||
        field.template one_of<Correction>(entry.body, &Out::initCorrection, &In::getCorrection, &In::isCorrection))) {
    report_damage("it is a billing entry of an unknown type");
  }
}

}  // namespace fairledger::storage
