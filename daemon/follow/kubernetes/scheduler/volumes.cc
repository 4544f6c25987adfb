#include "daemon/follow/kubernetes/scheduler/volumes.h"

#include <ranges>

#include "ledger/import/kubernetes/constraints.h"

namespace fairledger::kubernetes {

void Volumes::note_change(const ClaimId& claim) {
  if (const auto users = users_.find(claim); users != users_.end()) {
    std::ranges::for_each(users->second, [&](const auto& user) { changed_.insert(user.first); });
  }
}

void Volumes::note_change_of_volume(const Name& volume) {
  for (const auto& [id, users] : users_) {
    if (const auto claim = claims_.find(id); claim != claims_.end() && claim->second.object.volume == volume) {
      note_change(id);
    }
  }
}

void Volumes::see(const Volume& volume, const Moment& moment) {
  const auto old = volumes_.extract(volume.name);
  if (!moment.is_deleted) {
    volumes_[volume.name] = {volume, moment.arrival.value_or(Instant())};
  }
  if (moment.is_deleted || !old || old.mapped().object.constraints != volume.constraints) {
    note_change_of_volume(volume.name);
  }
}

void Volumes::see(const VolumeClaim& claim, const Moment& moment) {
  const ClaimId id{claim.space, claim.name};
  if (moment.is_deleted) {
    claims_.erase(id);
  } else {
    claims_[id] = {claim, moment.arrival.value_or(Instant())};
  }
  note_change(id);
}

void Volumes::keep_volumes_since(Instant time) {
  if (std::erase_if(volumes_, [&](const auto& entry) { return entry.second.time < time; }) != 0) {
    std::ranges::for_each(users_, [&](const auto& users) { note_change(users.first); });
  }
}

void Volumes::keep_claims_since(Instant time) {
  if (std::erase_if(claims_, [&](const auto& entry) { return entry.second.time < time; }) != 0) {
    std::ranges::for_each(users_, [&](const auto& users) { note_change(users.first); });
  }
}

void Volumes::note_use(const Pod& pod, bool is_over, bool has_place) {
  for (const Name& name : pod.placing.volume_claims) {
    const ClaimId id{pod.space, name};
    std::map<JobId, Precedence>& users = users_[id];
    const Precedence precedence{!has_place, pod.created, pod.uid};
    const auto old = users.extract(pod.uid);
    if (!is_over) {
      users.emplace(pod.uid, precedence);
    }
    const bool has_changed = is_over ? !old.empty() : !old || old.mapped() != precedence;
    if (const auto claim = claims_.find(id);
        has_changed && claim != claims_.end() && claim->second.object.is_for_one_pod) {
      note_change(id);
    }
    if (users.empty()) {
      users_.erase(id);
    }
  }
}

Volumes::Verdict Volumes::verdict_on(const Pod& pod) const {
  Verdict verdict{pod.constraints};
  for (const Name& name : pod.placing.volume_claims) {
    const ClaimId id{pod.space, name};
    const auto claim = claims_.find(id);
    const auto volume = claim == claims_.end() ? volumes_.end() : volumes_.find(claim->second.object.volume);
    if (volume == volumes_.end()) {
      return {pod.constraints, "one of its volume claims is missing or not bound, and fairledger binds none"};
    }
    if (const auto users = users_.find(id);
        claim->second.object.is_for_one_pod && users != users_.end() &&
        std::get<JobId>(std::ranges::min(users->second | std::views::values)) != pod.uid) {
      return {pod.constraints, "one of its volume claims is ReadWriteOncePod, and another pod has it"};
    }
    const std::optional<NodeConstraints> both = both_of(verdict.constraints, volume->second.object.constraints);
    if (!both) {
      return {pod.constraints, "its node affinity and that of its volumes have too many alternatives between them"};
    }
    verdict.constraints = *both;
  }
  return verdict;
}

}  // namespace fairledger::kubernetes
