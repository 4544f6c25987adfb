#pragma once

#include "ledger/storage/fields.h"

// Notes, and the values that imports and bills both have.
namespace fairledger::storage {

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Period> auto& period) {
  field(period.from, &Out::setFrom, &In::getFrom);
  field(period.to, &Out::setTo, &In::getTo);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Int128> auto& wide) {
  if constexpr (is_written<decltype(wide)>) {
    field.out.setHigh(static_cast<std::int64_t>(wide >> 64U));
    field.out.setLow(static_cast<std::uint64_t>(wide));
  } else {
    wide = Int128{field.in.getHigh()} << 64U | field.in.getLow();
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<ResourceTime::Entry> auto& entry) {
  field(entry.name, &Out::initResource, &In::getResource);
  field(entry.total.count, &Out::initUsed, &In::getUsed);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Note::Part> auto& part) {
  field(part.role, &Out::initRole, &In::getRole);
  field(part.user, &Out::initUser, &In::getUser);
  field(part.count, &Out::setCount, &In::getCount);
  field(part.jobs, &Out::initJobs, &In::getJobs);
  field(part.details, &Out::initDetails, &In::getDetails);
  field(part.use, &Out::initUse, &In::getUse);
  field(part.amount.billionths, &Out::initAmount, &In::getAmount);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Note> auto& note) {
  field(note.code, &Out::initCode, &In::getCode);
  field(note.words, &Out::initWords, &In::getWords);
  field(note.reach, &Out::setReach, &In::getReach);
  field(note.parts, &Out::initParts, &In::getParts);
  field(note.period, &Out::initPeriod, &In::getPeriod);
}

// Earlier formats have sentences in the place of notes.
inline void add_remarks(Notes& notes, capnp::List<capnp::Text>::Reader remarks) {
  for (const capnp::Text::Reader remark : remarks) {
    notes.push_back(kept_remark(remark));
  }
}

}  // namespace fairledger::storage
