#pragma once

#include "ledger/storage/note_fields.h"

// The records that close imports.
namespace fairledger::storage {

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BatchEnd::Rows> auto& rows) {
  field(rows.first, &Out::setFirst, &In::getFirst);
  field(rows.count, &Out::setCount, &In::getCount);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BatchEnd::BlockEntry> auto& block) {
  field(block.position, &Out::setPosition, &In::getPosition);
  field(block.rows, &Out::setRows, &In::getRows);
  field(block.span, &Out::initSpan, &In::getSpan);
  field(block.latest, &Out::setLatest, &In::getLatest);
  field(block.open, &Out::initOpen, &In::getOpen);
  field(block.is_derived, &Out::setIsDerived, &In::getIsDerived);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BatchEnd::File> auto& file) {
  field(file.rows, &Out::setRows, &In::getRows);
  field(file.first_start, &Out::setFirstStart, &In::getFirstStart);
  field(file.latest, &Out::setLatest, &In::getLatest);
  field(file.cuts_starts, &Out::setCutsStarts, &In::getCutsStarts);
  field(file.cuts_ends, &Out::setCutsEnds, &In::getCutsEnds);
  field(file.origin, &Out::setOrigin, &In::getOrigin);
  field(file.lacks_submit_times, &Out::setLacksSubmitTimes, &In::getLacksSubmitTimes);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Outage> auto& outage) {
  field(outage.kind, &Out::setKind, &In::getKind);
  field(outage.period, &Out::initPeriod, &In::getPeriod);
  field(outage.nodes, &Out::initNodes, &In::getNodes);
  field(outage.name, &Out::initName, &In::getName);
  field(outage.reason, &Out::initReason, &In::getReason);
  field(outage.cpus, &Out::setCpus, &In::getCpus);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<SetAside> auto& item) {
  field(item.kind, &Out::setKind, &In::getKind);
  field(item.name, &Out::initName, &In::getName);
  field(item.period, &Out::initPeriod, &In::getPeriod);
  field(item.cause, &Out::initCause, &In::getCause);
  field(item.role, &Out::initRole, &In::getRole);
  field(item.user, &Out::initUser, &In::getUser);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BatchEnd::SetAsideId> auto& id) {
  field(id.import, &Out::setImportId, &In::getImportId);
  field(id.index, &Out::setIndex, &In::getIndex);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<LostJob> auto& lost) {
  field(lost.job, &Out::initJob, &In::getJob);
  field(lost.submit, &Out::setSubmit, &In::getSubmit);
  field(lost.ended_by, &Out::setEndedBy, &In::getEndedBy);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<UnknownAmount> auto& unknown) {
  field(unknown.of, &Out::setIsOfUse, &In::getIsOfUse);
  field(unknown.resource, &Out::initResource, &In::getResource);
  field(unknown.period, &Out::initPeriod, &In::getPeriod);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Registration> auto& registration) {
  field(registration.period, &Out::initPeriod, &In::getPeriod);
  field(registration.nodes, &Out::initNodes, &In::getNodes);
  field(registration.total, &Out::initTotal, &In::getTotal);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<ObservedWorkload::Attempt> auto& attempt) {
  field(attempt.queued, &Out::setQueued, &In::getQueued);
  field(attempt.reserved, &Out::setReserved, &In::getReserved);
  field(attempt.admitted, &Out::setAdmitted, &In::getAdmitted);
  field(attempt.evicted, &Out::setEvicted, &In::getEvicted);
  field(attempt.left, &Out::setLeft, &In::getLeft);
  field(attempt.cluster_queue, &Out::initClusterQueue, &In::getClusterQueue);
  field(attempt.flavors, &Out::initFlavors, &In::getFlavors);
  field(attempt.reason, &Out::initReason, &In::getReason);
  field(attempt.by, &Out::initBy, &In::getBy);
  field(attempt.is_inferred, &Out::setIsInferred, &In::getIsInferred);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<ObservedWorkload> auto& workload) {
  field(workload.uid, &Out::initUid, &In::getUid);
  field(workload.job, &Out::initJob, &In::getJob);
  field(workload.object, &Out::initObject, &In::getObject);
  field(workload.role, &Out::initRole, &In::getRole);
  field(workload.user, &Out::initUser, &In::getUser);
  field(workload.queue, &Out::initQueue, &In::getQueue);
  field(workload.priority_class, &Out::initPriorityClass, &In::getPriorityClass);
  field(workload.priority, &Out::setPriority, &In::getPriority);
  field(workload.sets, &Out::initSets, &In::getSets);
  field(workload.created, &Out::setCreated, &In::getCreated);
  field(workload.first_seen, &Out::setFirstSeen, &In::getFirstSeen);
  field(workload.seen, &Out::setSeen, &In::getSeen);
  field(workload.end, &Out::setEnd, &In::getEnd);
  field(workload.state, &Out::initState, &In::getState);
  field(workload.evictions, &Out::setEvictions, &In::getEvictions);
  field(workload.attempts, &Out::initAttempts, &In::getAttempts);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<BatchEnd> auto& batch) {
  field(batch.size_before, &Out::setSizeBefore, &In::getSizeBefore);
  field(batch.import, &Out::setImportId, &In::getImportId);
  field(batch.voids, &Out::setVoids, &In::getVoids);
  field(batch.sources, &Out::initSources, &In::getSources);
  field(batch.format, &Out::initFormat, &In::getFormat);
  field(batch.span, &Out::initSpan, &In::getSpan);
  field(batch.covers, &Out::initCovers, &In::getCovers);
  field(batch.notes, &Out::initNotes, &In::getNotes);
  field(batch.blocks, &Out::initBlocks, &In::getBlocks);
  field(batch.retired, &Out::initRetired, &In::getRetired);
  field(batch.restored, &Out::initRestored, &In::getRestored);
  field(batch.accounts, &Out::initAccounts, &In::getAccounts);
  field(batch.accounts_since, &Out::setAccountsSince, &In::getAccountsSince);
  field(batch.gives_cluster, &Out::setGivesCluster, &In::getGivesCluster);
  field(batch.counts.rows, &Out::setRows, &In::getRows);
  field(batch.counts.repeats, &Out::setRepeats, &In::getRepeats);
  field(batch.counts.updates, &Out::setUpdates, &In::getUpdates);
  field(batch.counts.left_out, &Out::setLeftOut, &In::getLeftOut);
  field(batch.counts.bad_rows, &Out::setBadRows, &In::getBadRows);
  field(batch.lists_files, &Out::setListsFiles, &In::getListsFiles);
  field(batch.files, &Out::initFiles, &In::getFiles);
  field(batch.amends, &Out::setAmends, &In::getAmends);
  field(batch.cluster, &Out::initCluster, &In::getCluster);
  field(batch.outages, &Out::initOutages, &In::getOutages);
  field(batch.site_parts, &Out::setSiteParts, &In::getSiteParts);
  field(batch.site_seen, &Out::setSiteSeen, &In::getSiteSeen);
  field(batch.accounts_until, &Out::setAccountsUntil, &In::getAccountsUntil);
  field(batch.pods, &Out::setPods, &In::getPods);
  field(batch.collected_until, &Out::setCollectedUntil, &In::getCollectedUntil);
  field(batch.has_format_3, &Out::setHasFormat3, &In::getHasFormat3);
  field(batch.set_aside, &Out::initSetAside, &In::getSetAside);
  field(batch.settles, &Out::initSettles, &In::getSettles);
  field(batch.lists_all_jobs_of, &Out::initListsAllJobsOf, &In::getListsAllJobsOf);
  field(batch.lost, &Out::initLost, &In::getLost);
  field(batch.unknown, &Out::initUnknown, &In::getUnknown);
  field(batch.registrations, &Out::initRegistrations, &In::getRegistrations);
  field(batch.overrides_registrations, &Out::setOverridesRegistrations, &In::getOverridesRegistrations);
  field(batch.spellings, &Out::initSpellings, &In::getSpellings);
  field(batch.workload_blocks, &Out::initWorkloadBlocks, &In::getWorkloadBlocks);
  field(batch.workloads, &Out::setWorkloads, &In::getWorkloads);
  if constexpr (!is_written<decltype(batch)>) {
    add_remarks(batch.notes, field.in.getRemarks());
  }
}

}  // namespace fairledger::storage
