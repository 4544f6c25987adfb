#include "daemon/service/caller.h"

namespace fairledger::service {
namespace {

// Judges one event of a framework's, and keeps the first objection. Its earlier events in the batch cannot change who
// owns a task or a job of another's, so the state before the batch will do.
class Judge {
 public:
  Judge(const Caller& caller, const Allocator& allocator) : caller_(caller), allocator_(allocator) {}

  void operator()(const FrameworkAdded& event) {
    (*this)(FrameworkUpdated{event.framework, event.roles});
    charges(event.user);
  }
  void operator()(const FrameworkUpdated& event) {
    acts_for(event.framework);
    std::ranges::for_each(event.roles, [&](const RoleId& role) { takes(role); });
  }
  void operator()(const JobSubmitted& event) {
    acts_for(event.framework);
    takes(event.role);
    charges(event.user);
  }
  void operator()(const Accept& event) {
    acts_for(event.answer.framework);
    takes(event.answer.role);
    charges(event.answer.user);
    for (const TaskGroup& group : event.tasks) {
      charges(group.user);
      owns("job", group.job);
    }
  }
  // It may always give back, also in a role that its token has lost since.
  void operator()(const Decline& event) { acts_for(event.answer.framework); }
  void operator()(const FrameworkRemoved& event) { acts_for(event.framework); }
  void operator()(const Suppress& event) { acts_for(event.framework); }
  void operator()(const Revive& event) { acts_for(event.framework); }
  void operator()(const JobCancelled& event) { owns("job", event.job); }
  void operator()(const TaskEnded& event) { owns("task", event.task); }
  void operator()(const auto& /*setting*/) { object("change the policy or the agents"); }

  const std::string& objection() const { return objection_; }

 private:
  void object(std::string what) { objection_ = objection_.empty() ? std::move(what) : objection_; }

  void acts_for(const FrameworkId& framework) {
    if (framework != caller_.framework) {
      object("act for framework " + quote(framework));
    }
  }
  void takes(const RoleId& role) {
    if (!caller_.roles.contains(role)) {
      object("take role " + quote(role));
    }
  }
  void charges(const UserId& user) {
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
