# The records of a ledger. docs/ledger-format.md says how they are stored and hashed.
# Times are microseconds since 1970, durations are microseconds, and amounts are thousandths.
@0xa99077511fcd8289;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fairledger::schema");

struct Record {
  time @0 :Int64;
  union {
    opening @1 :Opening;
    event @2 :Event;
    cycle @3 :Cycle;
    gap @4 :Gap;
    jobs @5 :JobBlock;
    batchEnd @6 :BatchEnd;
    upgrade @8 :Upgrade;
    billing @9 :BillingEntry;
    tick @10 :Void;  # nothing has happened until this time
    listedAgents @11 :List(Agent);  # as the daemon's command line gave them
    metered @12 :Metered;
    workloads @13 :List(Workload);
  }
  effects @7 :Effects;  # of an event, or of a cycle's timeouts; null if there are none
}

struct Opening {
  formatVersion @0 :UInt32;
  observed @1 :Bool;
  simulated @2 :Bool;
  notes @3 :List(Text);
  rulesVersion @4 :UInt32 = 1;
  fromImport @5 :Bool;
}

# The records after this one are of these versions.
struct Upgrade {
  formatVersion @0 :UInt32;
  rulesVersion @1 :UInt32;
}

struct Resource {
  amount @0 :Int64;
  kind @1 :Text;
}

struct Event {
  union {
    taskEnded @0 :TaskEnded;
    accept @1 :Answer;
    decline @2 :Answer;
    jobSubmitted @3 :Job;
    jobCancelled @4 :Text;
    suppress @5 :FrameworkRole;
    revive @6 :FrameworkRole;
    agentAdded @7 :Agent;
    agentUpdated @8 :Agent;
    agentRemoved @9 :Text;
    frameworkAdded @10 :Framework;
    frameworkUpdated @11 :Framework;
    frameworkRemoved @12 :Text;
    policyChanged @13 :PolicyChange;
  }
}

struct PolicyChange {
  patch @0 :Text;  # JSON, with sorted keys
  actor @1 :Text;
  reason @2 :Text;
}

struct Agent {
  id @0 :Text;
  resources @1 :List(Resource);
  draining @2 :Bool;
  setsResources @3 :Bool;  # in an update
  setsDraining @4 :Bool;
  traits @5 :Text;
  setsTraits @6 :Bool;
}

struct Framework {
  id @0 :Text;
  roles @1 :List(Text);
  user @2 :Text;
  revocable @3 :Bool;
  greedy @4 :Bool;
}

struct FrameworkRole {
  framework @0 :Text;
  role @1 :Text;
}

struct Job {
  id @0 :Text;
  framework @1 :Text;
  role @2 :Text;
  resources @3 :List(Resource);
  user @4 :Text;
  tasks @5 :Int64 = 1;
  gang @6 :Bool;
  duration @7 :Int64 = -1;  # -1 is none
  timeLimit @8 :Int64 = -1;
  partition @9 :Text;
  qos @10 :Text;
  reservation @11 :Text;
  nodes @12 :Int64;
  pod @13 :PodTerms;
  # Format 3 added these. allocator/event.h explains them.
  features @14 :Text;
  isExclusive @15 :Bool;
  hasMemoryPerCpu @16 :Bool;
  nice @17 :Int32;
  licences @18 :List(Resource);
  array @19 :Text;
  arrayLimit @20 :Int64;
}

# allocator/constraints.h
struct PodTerms {
  name @0 :Text;
  wishes @1 :Text;
  priority @2 :Int32;
  gang @3 :Text;  # its group
  hasFirstClaim @4 :Bool;
  whyWithheld @5 :Text;
  neverEnds @6 :Bool;
  queue @7 :Text;
  priorityClass @8 :Text;
  sets @9 :List(PodSet);
  firstQueued @10 :Int64;
  wasEvicted @11 :Bool;
}

struct PodSet {
  count @0 :Int64;
  resources @1 :List(Resource);
  wishes @2 :Text;
  quota @3 :List(Resource);
}

# ledger/records/observed_workload.h explains the fields. A time of 0 is none.
struct Workload {
  uid @0 :Text;
  job @1 :Text;
  object @2 :Text;
  role @3 :Text;
  user @4 :Text;
  queue @5 :Text;
  priorityClass @6 :Text;
  priority @7 :Int32;
  sets @8 :List(PodSet);
  created @9 :Int64;
  firstSeen @10 :Int64;
  seen @11 :Int64;
  end @12 :Int64;
  state @13 :Text;
  evictions @14 :Int64;
  attempts @15 :List(Attempt);

  struct Attempt {
    queued @0 :Int64;
    reserved @1 :Int64;
    admitted @2 :Int64;
    evicted @3 :Int64;
    left @4 :Int64;
    clusterQueue @5 :Text;
    flavors @6 :Text;
    reason @7 :Text;
    by @8 :Text;
    isInferred @9 :Bool;
  }
}

struct TaskGroup {
  id @0 :Text;
  resources @1 :List(Resource);
  job @2 :Text;
  user @3 :Text;
  count @4 :Int64 = 1;
}

struct Answer {
  framework @0 :Text;
  role @1 :Text;
  agent @2 :Text;
  tasks @3 :List(TaskGroup);
  user @4 :Text;
  offers @5 :List(UInt64);
  keep @6 :List(Resource);
  refuseFor @7 :Int64 = 5000000;
  isUnoffered @8 :Bool;
}

# What a task that runs is charged for from a time on, in place of what it holds and of what earlier such records say.
struct Metered {
  task @0 :Text;
  from @1 :Int64;
  held @2 :List(Resource);
}

struct TaskEnded {
  task @0 :Text;
  state @1 :Text;
}

struct Effects {
  closed @0 :List(UInt64);
  payers @1 :List(Text);
  rescinded @2 :List(Rescission);
  dropped @3 :List(Text);
  kept @4 :UInt64;  # 0 is none
  lost @5 :Bool;
  preempted @6 :List(Preemption);
  partitions @7 :List(Text);

  struct Preemption {
    job @0 :Text;
    framework @1 :Text;
    by @2 :Text;
    isRequeued @3 :Bool;
    resubmitAt @4 :Int64;
  }

  struct Rescission {
    offer @0 :UInt64;
    framework @1 :Text;
    reason @2 :Reason;
  }
  enum Reason { timeout @0; taken @1; agentChanged @2; frameworkChanged @3; levelsChanged @4; }
}

struct Cycle {
  number @0 :UInt64;
  offers @1 :List(Offer);
  planned @2 :List(PlannedStart);
  cutAfter @3 :Int64;  # the grants after which a limit ended it; 0 if none did

  struct PlannedStart {
    offer @0 :UInt64;
    job @1 :Text;
    start @2 :Int64;
  }
}

struct Offer {
  id @0 :UInt64;  # in a cycle, 0 stands for one more than the offer before
  agent @1 :Text;
  frameworks @2 :List(Text);
  role @3 :Text;
  resources @4 :List(Resource);
  user @5 :Text;
  jobs @6 :List(JobTasks);
  chunks @7 :Int64;
  stage @8 :Stage;
  bound @9 :Bound;
  shareNumerator @10 :Int64;
  shareDenominator @11 :Int64 = 1;

  struct JobTasks {
    job @0 :Text;
    count @1 :Int64;
    partition @2 :Text;  # of several that the job names
  }
  enum Stage { guarantee @0; fairShare @1; reservation @2; backfill @3; priority @4; }
  enum Bound { free @0; chunk @1; maxChunk @2; guarantee @3; limit @4; headroom @5; unit @6; task @7; }
}

# Nothing is known from the record's time until `until`.
struct Gap {
  until @0 :Int64;
  reason @1 :Text;
}

# Whole numbers, one for each row: base + scale * stored.
struct Column {
  base @0 :Int64;
  scale @1 :UInt64;
  union {
    constant @2 :Void;
    stored8 @3 :List(UInt8);
    stored16 @4 :List(UInt16);
    stored32 @5 :List(UInt32);
    stored64 @6 :List(UInt64);
  }
}

# Jobs that another scheduler ran, by column. ledger/records/job_block.h gives the columns in their order.
struct JobBlock {
  rows @0 :UInt32;
  ids @1 :Data;  # each row's id and alias, end to end
  names @2 :List(Text);
  columns @3 :List(Column);
  kinds @4 :List(Text);
  amounts @5 :List(Column);  # one for each kind
  # Format 2 added the rest. Each is absent if no row has a value.
  details @6 :List(Column);
  texts @7 :List(Texts);
  shapes @8 :UInt32;  # how many, without the empty one
  shapeKinds @9 :List(Text);
  shapeAmounts @10 :List(Column);  # one for each of those kinds, with a row for each shape

  # Each distinct value once. A row has its value's number, counting from 1, or 0 for none.
  struct Texts {
    values @0 :UInt32;
    bytes @1 :Data;
    sizes @2 :Column;
    numbers @3 :Column;
  }
}

# Closes the records of one import, or voids an earlier one.
struct BatchEnd {
  sizeBefore @0 :UInt64;
  importId @1 :UInt32;
  voids @2 :Bool;
  sources @3 :List(Text);
  format @4 :Text;
  span @5 :Period;
  covers @6 :Period;
  remarks @7 :List(Text);  # in place of `notes`, before format 3
  blocks @8 :List(BlockEntry);
  retired @9 :List(Rows);
  restored @10 :List(Rows);
  accounts @11 :List(Text);
  accountsSince @12 :Int64;
  givesCluster @13 :Bool;
  rows @14 :UInt64;
  repeats @15 :UInt64;
  updates @16 :UInt64;
  leftOut @17 :UInt64;
  badRows @18 :UInt64;
  # Format 2 added these.
  listsFiles @19 :Bool;
  files @20 :List(File);
  amends @21 :Bool;
  cluster @22 :Text;
  outages @23 :List(Outage);
  siteParts @24 :UInt32;  # a bit for each of ledger/record.h's SitePart
  siteSeen @25 :Int64;
  accountsUntil @26 :Int64;  # 0 is for ever
  collectedUntil @27 :Int64;  # 0 unless `collect` made it
  pods @28 :PodSource;
  # Format 3 added these. ledger/record.h explains them.
  hasFormat3 @29 :Bool;
  setAside @30 :List(SetAside);
  settles @31 :List(SetAsideId);
  listsAllJobsOf @32 :List(Period);
  lost @33 :List(LostJob);
  unknown @34 :List(UnknownAmount);
  registrations @35 :List(Registration);
  overridesRegistrations @36 :Bool;
  spellings @37 :List(Text);
  notes @38 :List(Note);
  workloadBlocks @39 :List(UInt64);
  workloads @40 :UInt64;

  enum PodSource { none @0; list @1; watch @2; }

  struct File {
    rows @0 :UInt64;
    firstStart @1 :Int64;
    latest @2 :Int64;
    cutsStarts @3 :Bool;
    cutsEnds @4 :Bool;
    origin @5 :Origin;
    lacksSubmitTimes @6 :Bool;

    enum Origin { unstated @0; recorder @1; dump @2; table @3; collection @4; }
  }
  struct Outage {
    kind @0 :Kind;
    period @1 :Period;
    nodes @2 :Text;
    name @3 :Text;
    reason @4 :Text;
    cpus @5 :Int64;

    enum Kind { down @0; drained @1; reserved @2; poweredDown @3; }
  }
  struct SetAside {
    kind @0 :Kind;
    name @1 :Text;
    period @2 :Period;
    cause @3 :Text;
    role @4 :Text;
    user @5 :Text;

    enum Kind { job @0; backlog @1; event @2; reservation @3; node @4; account @5; setting @6; partition @7; qos @8; }
  }
  struct SetAsideId {
    importId @0 :UInt32;
    index @1 :UInt32;
  }
  struct LostJob {
    job @0 :Text;
    submit @1 :Int64;
    endedBy @2 :Int64;
  }
  struct UnknownAmount {
    isOfUse @0 :Bool;  # or else of capacity
    resource @1 :Text;
    period @2 :Period;
  }
  struct Registration {
    period @0 :Period;
    nodes @1 :Text;
    total @2 :List(Resource);
  }

  struct Period {
    from @0 :Int64;
    to @1 :Int64;
  }
  struct BlockEntry {
    position @0 :UInt64;
    rows @1 :UInt32;
    span @2 :Period;
    latest @3 :Int64;
    open @4 :List(Rows);
    isDerived @5 :Bool;
  }
  struct Rows {
    first @0 :UInt64;
    count @1 :UInt64;
  }
}

# A number of 128 bits. Money is in billionths.
struct Wide {
  high @0 :Int64;
  low @1 :UInt64;
}

# ledger/records/note.h explains the fields.
struct Note {
  code @0 :Text;
  words @1 :Text;
  reach @2 :Reach;
  parts @3 :List(Part);
  period @4 :BatchEnd.Period;

  enum Reach { everyone @0; wholeLedger @1; counted @2; }
  struct Part {
    role @0 :Text;
    user @1 :Text;
    count @2 :UInt64;
    jobs @3 :List(Text);
    details @4 :List(Text);
    use @5 :List(Use);
    amount @6 :Wide;
  }
  struct Use {
    resource @0 :Text;
    used @1 :Wide;  # thousandths times microseconds
  }
}

# ledger/records/billing_entry.h explains the fields. Months count from January of the year 0.
struct BillingEntry {
  number @0 :UInt32;
  made @1 :Int64;
  actor @2 :Text;
  retryKey @3 :Text;
  union {
    credit @4 :Credit;
    grant @5 :Grant;
    monthClosed @6 :MonthClosed;
    charge @7 :Charge;
    voiding @8 :Voiding;
    correction @9 :Correction;
  }

  struct Credit {
    month @0 :Int32;
    role @1 :Text;
    amount @2 :Wide;
    job @3 :Text;
    submitted @4 :BatchEnd.Period;  # before format 3, in place of `jobs`
    reason @5 :Text;
    jobs @6 :List(CreditedJob);
  }
  struct CreditedJob {
    job @0 :Text;
    submitted @1 :BatchEnd.Period;
  }
  struct Charge {
    month @0 :Int32;
    role @1 :Text;
    amount @2 :Wide;
    reason @3 :Text;
  }
  struct Voiding {
    entry @0 :UInt32;
    reason @1 :Text;
  }
  struct Correction {
    month @0 :Int32;
    currency @1 :Text;
    prices @2 :List(Price);
    rates @3 :List(Rate);
    reason @4 :Text;
  }
  struct Grant {
    role @0 :Text;
    currency @1 :Text;
    resource @2 :Text;
    amount @3 :Wide;
    period @4 :BatchEnd.Period;
    reason @5 :Text;
    name @6 :Text;
    renewsAfterMonths @7 :UInt8;
    zone @8 :Text;
  }
  struct MonthClosed {
    month @0 :Int32;
    period @1 :BatchEnd.Period;
    zone @2 :Text;
    basis @3 :UInt64;
    currency @4 :Text;
    prices @5 :List(Price);
    rates @6 :List(Rate);
    lines @7 :List(Line);
    credits @8 :List(Line);
    adjustments @9 :List(Line);
    unpriced @10 :List(Line);
    gaps @11 :List(Text);  # these three before format 3, in place of the next three
    unmatchedRemarks @12 :List(Text);
    remarks @13 :List(Text);
    caveats @14 :List(Note);
    unmatchedPrices @15 :List(Note);
    notes @16 :List(Note);
  }
  struct Price {
    resource @0 :Text;
    price @1 :Int64;
  }
  struct Rate {
    partition @0 :Text;
    qos @1 :Text;
    role @2 :Text;
    user @3 :Text;
    period @4 :BatchEnd.Period;
    prices @5 :List(Price);
    state @6 :Text;
    nodeLabels @7 :List(Label);
    nodeFeature @8 :Text;
  }
  struct Label {
    key @0 :Text;
    value @1 :Text;
  }
  struct Line {
    role @0 :Text;
    user @1 :Text;
    partition @2 :Text;
    qos @3 :Text;
    resource @4 :Text;
    price @5 :Int64;
    used @6 :Wide;  # thousandths times microseconds
    amount @7 :Wide;
    month @8 :Int32;
    entry @9 :UInt32;
    job @10 :Text;
    reason @11 :Text;
    actor @12 :Text;
    isCharge @13 :Bool;
  }
}
