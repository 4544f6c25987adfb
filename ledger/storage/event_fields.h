#pragma once

#include "ledger/storage/fields.h"

// Events, their effects, and offers.
namespace fairledger::storage {

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Resource> auto& resource) {
  field(resource.amount, &Out::setAmount, &In::getAmount);
  field(resource.kind, &Out::initKind, &In::getKind);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<PolicyChanged> auto& change) {
  field(change.patch, &Out::initPatch, &In::getPatch);
  field(change.actor, &Out::initActor, &In::getActor);
  field(change.reason, &Out::initReason, &In::getReason);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<AgentAdded> auto& added) {
  field(added.agent, &Out::initId, &In::getId);
  field(added.resources, &Out::initResources, &In::getResources);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<AgentUpdated> auto& updated) {
  field(updated.agent, &Out::initId, &In::getId);
  field.flagged(updated.resources, &Out::initResources, &In::getResources, &Out::setSetsResources,
                &In::getSetsResources);
  field.flagged(updated.draining, &Out::setDraining, &In::getDraining, &Out::setSetsDraining, &In::getSetsDraining);
  field.flagged(updated.labels, &Out::initTraits, &In::getTraits, &Out::setSetsTraits, &In::getSetsTraits);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<FrameworkAdded> auto& added) {
  field(added.framework, &Out::initId, &In::getId);
  field(added.roles, &Out::initRoles, &In::getRoles);
  field(added.user, &Out::initUser, &In::getUser);
  field(added.revocable, &Out::setRevocable, &In::getRevocable);
  field(added.behavior, &Out::setGreedy, &In::getGreedy);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<FrameworkUpdated> auto& updated) {
  field(updated.framework, &Out::initId, &In::getId);
  field(updated.roles, &Out::initRoles, &In::getRoles);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<PodSet> auto& set) {
  field(set.count, &Out::setCount, &In::getCount);
  field(set.resources, &Out::initResources, &In::getResources);
  field(set.constraints, &Out::initWishes, &In::getWishes);
  field(set.quota, &Out::initQuota, &In::getQuota);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<PodTerms> auto& pod) {
  field(pod.name, &Out::initName, &In::getName);
  field(pod.constraints, &Out::initWishes, &In::getWishes);
  field(pod.priority, &Out::setPriority, &In::getPriority);
  field(pod.group, &Out::initGang, &In::getGang);
  field(pod.has_first_claim, &Out::setHasFirstClaim, &In::getHasFirstClaim);
  field(pod.why_withheld, &Out::initWhyWithheld, &In::getWhyWithheld);
  field(pod.never_ends, &Out::setNeverEnds, &In::getNeverEnds);
  field(pod.queue, &Out::initQueue, &In::getQueue);
  field(pod.priority_class, &Out::initPriorityClass, &In::getPriorityClass);
  field(pod.sets, &Out::initSets, &In::getSets);
  field.flagged(pod.first_queued, &Out::setFirstQueued, &In::getFirstQueued, &Out::setWasEvicted, &In::getWasEvicted);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<JobSubmitted> auto& job) {
  field(job.job, &Out::initId, &In::getId);
  field(job.framework, &Out::initFramework, &In::getFramework);
  field(job.role, &Out::initRole, &In::getRole);
  field(job.resources, &Out::initResources, &In::getResources);
  field(job.user, &Out::initUser, &In::getUser);
  field(job.tasks, &Out::setTasks, &In::getTasks);
  field(job.gang, &Out::setGang, &In::getGang);
  field(job.duration, &Out::setDuration, &In::getDuration);
  field(job.time_limit, &Out::setTimeLimit, &In::getTimeLimit);
  field(job.partition, &Out::initPartition, &In::getPartition);
  field(job.qos, &Out::initQos, &In::getQos);
  field(job.reservation, &Out::initReservation, &In::getReservation);
  field(job.nodes, &Out::setNodes, &In::getNodes);
  field(job.options.features, &Out::initFeatures, &In::getFeatures);
  field(job.options.is_exclusive, &Out::setIsExclusive, &In::getIsExclusive);
  field(job.options.has_memory_per_cpu, &Out::setHasMemoryPerCpu, &In::getHasMemoryPerCpu);
  field(job.options.nice, &Out::setNice, &In::getNice);
  field(job.options.licences, &Out::initLicences, &In::getLicences);
  field(job.options.array, &Out::initArray, &In::getArray);
  field(job.options.array_limit, &Out::setArrayLimit, &In::getArrayLimit);
  if constexpr (is_written<decltype(job)>) {
    job.pod == nullptr ? void() : write(field.out.initPod(), *job.pod);
  } else if (field.in.hasPod()) {
    job.pod = std::make_shared<const PodTerms>(read<PodTerms>(field.in.getPod()));
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<TaskGroup> auto& group) {
  field(group.task, &Out::initId, &In::getId);
  field(group.resources, &Out::initResources, &In::getResources);
  field(group.job, &Out::initJob, &In::getJob);
  field(group.user, &Out::initUser, &In::getUser);
  field(group.count, &Out::setCount, &In::getCount);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Answer> auto& answer) {
  field(answer.framework, &Out::initFramework, &In::getFramework);
  field(answer.role, &Out::initRole, &In::getRole);
  field(answer.agent, &Out::initAgent, &In::getAgent);
  field(answer.user, &Out::initUser, &In::getUser);
  field(answer.refuse_for, &Out::setRefuseFor, &In::getRefuseFor);
  field(answer.offers, &Out::initOffers, &In::getOffers);
  field(answer.keep, &Out::initKeep, &In::getKeep);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Accept> auto& accept) {
  field(accept.tasks, &Out::initTasks, &In::getTasks);
  field(accept.is_unoffered, &Out::setIsUnoffered, &In::getIsUnoffered);
  list_fields(field, accept.answer);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Decline> auto& decline) {
  list_fields(field, decline.answer);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<TaskEnded> auto& ended) {
  field(ended.task, &Out::initTask, &In::getTask);
  field(ended.state, &Out::initState, &In::getState);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Suppress> auto& meant) {
  field(meant.framework, &Out::initFramework, &In::getFramework);
  field(meant.role, &Out::initRole, &In::getRole);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Revive> auto& meant) {
  field(meant.framework, &Out::initFramework, &In::getFramework);
  field(meant.role, &Out::initRole, &In::getRole);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Event> auto& event) {
  if (!(field.template one_of<TaskEnded>(event, &Out::initTaskEnded, &In::getTaskEnded, &In::isTaskEnded) ||
        field.template one_of<Accept>(event, &Out::initAccept, &In::getAccept, &In::isAccept) ||
        field.template one_of<Decline>(event, &Out::initDecline, &In::getDecline, &In::isDecline) ||
        field.template one_of<JobSubmitted>(event, &Out::initJobSubmitted, &In::getJobSubmitted, &In::isJobSubmitted) ||
        field.template one_of<JobCancelled>(event, &Out::initJobCancelled, &In::getJobCancelled, &In::isJobCancelled,
                                            &JobCancelled::job) ||
        field.template one_of<Suppress>(event, &Out::initSuppress, &In::getSuppress, &In::isSuppress) ||
        field.template one_of<Revive>(event, &Out::initRevive, &In::getRevive, &In::isRevive) ||
        field.template one_of<AgentAdded>(event, &Out::initAgentAdded, &In::getAgentAdded, &In::isAgentAdded) ||
        field.template one_of<AgentUpdated>(event, &Out::initAgentUpdated, &In::getAgentUpdated, &In::isAgentUpdated) ||
        field.template one_of<AgentRemoved>(event, &Out::initAgentRemoved, &In::getAgentRemoved, &In::isAgentRemoved,
                                            &AgentRemoved::agent) ||
        field.template one_of<FrameworkAdded>(event, &Out::initFrameworkAdded, &In::getFrameworkAdded,
                                              &In::isFrameworkAdded) ||
        field.template one_of<FrameworkUpdated>(event, &Out::initFrameworkUpdated, &In::getFrameworkUpdated,
                                                &In::isFrameworkUpdated) ||
        field.template one_of<FrameworkRemoved>(event, &Out::initFrameworkRemoved, &In::getFrameworkRemoved,
                                                &In::isFrameworkRemoved, &FrameworkRemoved::framework) ||
        field.template one_of<PolicyChanged>(event, &Out::initPolicyChanged, &In::getPolicyChanged,
                                             &In::isPolicyChanged))) {
    report_damage("it is an event of an unknown type");
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Rescission> auto& rescission) {
  field(rescission.offer, &Out::setOffer, &In::getOffer);
  field(rescission.framework, &Out::initFramework, &In::getFramework);
  field(rescission.reason, &Out::setReason, &In::getReason);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Preemption> auto& preemption) {
  field(preemption.job, &Out::initJob, &In::getJob);
  field(preemption.framework, &Out::initFramework, &In::getFramework);
  field(preemption.by, &Out::initBy, &In::getBy);
  field.flagged(preemption.resubmit_at, &Out::setResubmitAt, &In::getResubmitAt, &Out::setIsRequeued,
                &In::getIsRequeued);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Effects> auto& effects) {
  field(effects.lost, &Out::setLost, &In::getLost);
  field(effects.payers, &Out::initPayers, &In::getPayers);
  field(effects.closed, &Out::initClosed, &In::getClosed);
  field(effects.kept, &Out::setKept, &In::getKept);
  field(effects.rescinded, &Out::initRescinded, &In::getRescinded);
  field(effects.dropped, &Out::initDropped, &In::getDropped);
  field(effects.preempted, &Out::initPreempted, &In::getPreempted);
  field(effects.partitions, &Out::initPartitions, &In::getPartitions);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<JobTasks> auto& tasks) {
  field(tasks.job, &Out::initJob, &In::getJob);
  field(tasks.count, &Out::setCount, &In::getCount);
  field(tasks.partition, &Out::initPartition, &In::getPartition);
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<Offer> auto& offer) {
  field(offer.id, &Out::setId, &In::getId);
  field(offer.agent, &Out::initAgent, &In::getAgent);
  field(offer.frameworks, &Out::initFrameworks, &In::getFrameworks);
  field(offer.role, &Out::initRole, &In::getRole);
  field(offer.user, &Out::initUser, &In::getUser);
  field(offer.resources, &Out::initResources, &In::getResources);
  field(offer.chunks, &Out::setChunks, &In::getChunks);
  field(offer.stage, &Out::setStage, &In::getStage);
  field(offer.bound, &Out::setBound, &In::getBound);
  field(offer.share_before.numerator, &Out::setShareNumerator, &In::getShareNumerator);
  field(offer.share_before.denominator, &Out::setShareDenominator, &In::getShareDenominator);
  field(offer.jobs, &Out::initJobs, &In::getJobs);
  if (offer.share_before.denominator <= 0) {
    report_damage("it has an offer whose share is no fraction");
  }
}

template <class Out, class In>
void list_fields(Fields<Out, In> field, Like<PlannedStart> auto& planned) {
  field(planned.offer, &Out::setOffer, &In::getOffer);
  field(planned.job, &Out::initJob, &In::getJob);
  field(planned.start, &Out::setStart, &In::getStart);
}

}  // namespace fairledger::storage
