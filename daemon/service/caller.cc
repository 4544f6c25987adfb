#include "daemon/service/caller.h"

namespace fairledger::service {
namespace {

// Judges one event of a framework's, and keeps the first objection. Its earlier events in the batch cannot change who
// owns a task or a job of another's, so the state before the batch will do.
//
// The fields of what it may send are taken apart by position, so a new one does not compile until it is judged here.
class Judge {
 public:
  Judge(const Caller& caller, const Allocator& allocator) : caller_(caller), allocator_(allocator) {}

  void operator()(const FrameworkAdded& event) {
    const auto& [framework, roles, user, revocable, behavior] = event;
    judge(framework, roles, user);
  }
  void operator()(const FrameworkUpdated& event) {
    const auto& [framework, roles] = event;
    judge(framework, roles);
  }
  void operator()(const JobSubmitted& event) {
    const auto& [job, framework, role, resources, user, tasks, gang, duration, limit, partition, qos, reservation,
                 nodes, pod, options] = event;
    judge(framework, role, user);
    if (options.nice < 0) {
      object("raise its priority");
    }
    if (event.pod_terms().has_first_claim) {
      object("make a first claim");
    }
  }
  void operator()(const Accept& event) {
    const auto& [answer, tasks, is_unoffered] = event;
    if (is_unoffered) {
      object("take what it was not offered");
    }
    judge_answer(answer, /*only_gives_back=*/false);
    for (const auto& [task, resources, job, user, count] : tasks) {
      judge(user, job);
    }
  }
  void operator()(const Decline& event) {
    const auto& [answer] = event;
    judge_answer(answer, /*only_gives_back=*/answer.keep.empty());
  }
  void operator()(const Suppress& event) {
    const auto& [framework, role] = event;
    judge(framework, unless_held(framework, role));
  }
  void operator()(const Revive& event) {
    const auto& [framework, role] = event;
    judge(framework, role);
  }
  void operator()(const FrameworkRemoved& event) { judge(event.framework); }
  void operator()(const JobCancelled& event) { judge(event.job); }
  void operator()(const TaskEnded& event) { judge(event.task); }
  void operator()(const auto& /*setting*/) { object("change the policy or the agents"); }

  const std::string& objection() const { return objection_; }

 private:
  void object(std::string what) { objection_ = objection_.empty() ? std::move(what) : objection_; }

  void judge(const auto&... fields) { (check(fields), ...); }

  void judge_answer(const Answer& answer, bool only_gives_back) {
    const auto& [framework, role, agent, user, refuse_for, offers, keep] = answer;
    judge(framework, only_gives_back ? unless_held(framework, role) : role, user);
  }
  // It may always give back, also in a role that its token has lost since.
  RoleId unless_held(const FrameworkId& framework, const RoleId& role) const {
    return allocator_.has_role(framework, role) ? RoleId() : role;
  }

  void check(const std::vector<RoleId>& roles) {
    std::ranges::for_each(roles, [&](const RoleId& role) { check(role); });
  }
  void check(const JobId& job) { owns("job", job); }
  void check(const TaskId& task) { owns("task", task); }
  void check(const FrameworkId& framework) {
    if (framework != caller_.framework) {
      object("act for framework " + quote(framework));
    }
  }
  void check(const RoleId& role) {
    if (!role.empty() && !caller_.roles.contains(role)) {
      object("take role " + quote(role));
    }
  }
  void check(const UserId& user) {
    const bool is_itself = user.empty() || user.text() == caller_.name || user.name() == caller_.framework.name();
    if (!is_itself && !caller_.users.contains(user) && !caller_.users.contains(UserId("*"))) {
      object("charge user " + quote(user));
    }
  }
  void owns(std::string_view what, const auto& id) {
    if (const FrameworkId owner = allocator_.owner_of(id); !owner.empty() && owner != caller_.framework) {
      object(fmt::format("touch {} {}, which is another framework's", what, quote(id)));
    }
  }

  const Caller& caller_;
  const Allocator& allocator_;
  std::string objection_;
};

}  // namespace

absl::Status Caller::authorize(const JournalingAllocator::Batch& batch, const Allocator& allocator) const {
  if (access == Access::reader) {
    return absl::PermissionDeniedError(fmt::format("{} may only read", quote(name)));
  }
  Judge judge(*this, allocator);
  for (std::size_t index = 0; index < batch.events.size() && access == Access::framework; ++index) {
    std::visit(judge, batch.events[index]);
    if (!judge.objection().empty()) {
      return absl::PermissionDeniedError(
          fmt::format("{}: {} may not {}", batch.place_of(index), quote(name), judge.objection()));
    }
  }
  return absl::OkStatus();
}

}  // namespace fairledger::service
