#pragma once

#include <absl/functional/function_ref.h>
#include "allocator/site/state.h"

// May this job run here now, and if not, why not. Each answer comes from the one table of filters, and each class must
// be evaluated first.
namespace fairledger::site {

// The whole question, for jobs that would start at `start`. A job that is not new counts as running already.
// `fits` answers as State::fits() would, so that a caller can remember what the reason rests on.
using Fits = absl::FunctionRef<bool(const NodeSet&)>;
Reason why_not(State& site, const JobClass& jobs, Instant start, bool is_new_job, Fits fits);

// Its parts, for a scheduler that takes them in turn. State::evaluate() keeps the first two in the class.
NodeSet allowed_nodes(State& site, const JobClass& jobs);
Reason why_never(State& site, const JobClass& jobs);
Reason limit_on(State& site, const JobClass& jobs, Instant start, bool is_new_job);
// With no `chosen` nodes, it holds the jobs unless they fit on those that the limit counts already.
Reason node_limit_on(State& site, const JobClass& jobs, const NodeSet* chosen = nullptr);
// Of the allowed nodes, those that are not out at `start` or before the jobs could end.
NodeSet open_nodes(State& site, const JobClass& jobs, Instant start);
// Of the open nodes, those on which no work excludes the jobs.
NodeSet usable_nodes(State& site, const JobClass& jobs, Instant start);

}  // namespace fairledger::site
