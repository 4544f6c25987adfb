# The daemon's interface for programs, on its Unix socket. docs/api.md says who may call what.
# An error's description starts with "bad input: ", "forbidden: ", "past a limit: " or "unavailable: ".
@0xc4b1f0a7d25e9b63;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fairledger::schema");

using Journal = import "journal.capnp";

# What a connection starts with. It has the access of the caller's Unix user.
interface Cluster {
  # All or none. It returns once the events are on disk. A repeated key applies once, and gets the first reply.
  # `lost` has the answers that came after a competitor's, counting the events from 1.
  send @0 (events :List(Journal.Event), idempotencyKey :Text) -> (size :UInt64, time :Int64, lost :List(UInt32));

  # Updates come for as long as `subscription` is held. A further subscription to one framework counts against a limit
  # in bytes. If it outgrows that later, the daemon lets go of its listener.
  subscribe @1 (framework :Text, listener :Listener) -> (subscription :Subscription);

  policy @2 () -> (json :Text);

  # The same daemon, with the access of a token instead.
  withToken @3 (secret :Text) -> (cluster :Cluster);

  # How `close`, `credit` and `grant` write beside the daemon. Only its own Unix user may call it.
  record @4 (entry :Journal.BillingEntry) -> ();

  # Journals the time if tasks run or wait, so that a report counts up to now. Any reader may call it.
  tick @5 () -> ();
}

interface Listener {
  # One call at a time: what happens meanwhile comes in the next. With `isComplete`, `offers` are all that are open,
  # and any other is gone. The first update is complete, and so is one to a listener that had fallen far behind.
  # The tasks of `preempted` jobs have ended in the books: stop them, and send no task_ended.
  update @0 (offers :List(OpenOffer), rescinded :List(Journal.Effects.Rescission), isComplete :Bool,
             preempted :List(Journal.Effects.Preemption));

  struct OpenOffer {
    offer @0 :Journal.Offer;
    cycle @1 :UInt64;
    time @2 :Int64;
  }
}

interface Subscription {}
