# What a ledger keeps beside its journal. All but the receipts can be rebuilt from the journal.
@0x8d3a65ce61469ffd;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fairledger::schema");

using Journal = import "journal.capnp";

# The journal as it stood at one size.
struct Waypoint {
  size @0 :UInt64;
  time @1 :Int64;  # the latest so far
  cycles @2 :UInt64;
  frontier @3 :Data;  # the roots of the Merkle tree's full subtrees, largest first
  policyChanges @4 :UInt64;
  formatVersion @5 :UInt32 = 1;
  rulesVersion @6 :UInt32 = 1;
}

# ledger/storage/receipts.h
struct Receipt {
  key @0 :Data;
  request @1 :Data;
  size @2 :UInt64;
  time @3 :Int64;
  events @4 :UInt32;
  lost @5 :List(UInt32);
}

# allocator/state.h
struct Snapshot {
  now @0 :Int64;
  lastCycleTime @1 :Int64;
  lastCycle @2 :UInt64;
  lastOffer @3 :UInt64;
  policy @4 :Text;
  agents @5 :List(Journal.Agent);
  frameworks @6 :List(Framework);
  jobs @7 :List(Job);
  tasks @8 :List(Task);
  offers @9 :List(OpenOffer);
  filters @10 :List(Filter);
  outbid @11 :List(RecipientOnAgent);
  grantCounts @12 :List(GrantCount);
  version @13 :UInt32 = 1;
  usage @14 :List(Usage);
  lastBackfill @15 :Int64;
  spent @16 :List(Usage);
  rules @17 :UInt32 = 1;

  struct Usage {
    role @0 :Text;
    user @1 :Text;
    partition @2 :Text;
    since @3 :Int64;
    amountHigh @4 :UInt64;  # the two halves of 128 bits
    amountLow @5 :UInt64;
    atTickHigh @6 :UInt64;
    atTickLow @7 :UInt64;
  }

  struct Framework {
    declared @0 :Journal.Framework;
    suppressed @1 :List(Text);
    hasDeclaredJobs @2 :Bool;
    longestRun @3 :Int64;
  }
  struct Job {
    declared @0 :Journal.Job;
    submitted @1 :Int64;
    waiting @2 :Int64;
    started @3 :Bool;
    partition @4 :Text;
    isPutOff @5 :Bool;
    agesFrom @6 :Int64;
    admitted @7 :Int64;
    isAdmitted @8 :Bool;
    isInadmissible @9 :Bool;
  }
  struct Task {
    tasks @0 :Journal.TaskGroup;
    framework @1 :Text;
    role @2 :Text;
    agent @3 :Text;
    started @4 :Int64;
    partition @5 :Text;
  }
  struct OpenOffer {
    offer @0 :Journal.Offer;
    made @1 :Int64;
    kept @2 :Bool;
    cycle @3 :UInt64;
  }
  struct RecipientOnAgent {
    framework @0 :Text;
    role @1 :Text;
    user @2 :Text;
    agent @3 :Text;
  }
  struct Filter {
    of @0 :RecipientOnAgent;
    refused @1 :List(Journal.Resource);
    expires @2 :Int64;
  }
  struct GrantCount {
    path @0 :List(Text);
    grants @1 :UInt64;
  }
}
