"""Kueue's objects from files: what is recorded, why Workloads waited, and what other quotas would have done."""
import json
import shlex

import yaml
from kubernetes_objects import START, ObjectsTest, at, container, list_of, node, pod
from kueue_objects import GPU, cluster_queue, condition, flavor, kueue_object, local_queue, resource_groups, stamped, workload
from support import SOURCE, lines_of

RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}


def gpu_nodes(count, **labels):
    return [node(f"{labels.get('type', 'g')}{number}", "64", labels, {GPU: "8"}) for number in range(count)]


def gpu_pod(job, number, gpus, labels=None, **times):
    space, name = job.split("/")
    metadata = {"labels": {"batch.kubernetes.io/job-name": name} | (labels or {})}
    return pod(f"{name}-{number}", space=space, metadata=metadata, containers=[container("1", requests={GPU: gpus})], **times)


class KueueTest(ObjectsTest):
    def site(self, queues, *objects, nodes=2, **options):
        teams = [local_queue(each["metadata"]["name"]) for each in queues if each["kind"] == "ClusterQueue"]
        self.load(list_of(flavor("gpu"), *queues, *teams, *gpu_nodes(nodes), *objects), **{"to": 1000} | options)

    def refusal(self, *words):
        done = self.run_program(*words)
        self.assertEqual(done.returncode, 2, done.stdout)
        return done.stderr

    def wait_of(self, job):
        return self.json("explain", "--job", job)["wait"]


class Reasons(KueueTest):
    def waits_behind(self, own_gpus, other_gpus, reason, words, own=None, other=None):
        self.site([cluster_queue("a", {"gpu": 8}, **own or {}), cluster_queue("b", {"gpu": 8}, **other or {})],
                  *([workload("a/first", own_gpus, reserved=0, ended=100)] if own_gpus else []),
                  *([workload("b/other", 1, pods=other_gpus, reserved=0, ended=100)] if other_gpus else []),
                  workload("a/train", 8, made=10, reserved=101, ended=200))
        result = self.json("explain", "--job", "a/train")
        self.assertEqual(result["wait"], {reason: 91})
        self.assertEqual(result["job"]["wait_s"], 91)
        self.assertIn(words, result["summary"])

    def test_its_own_quota(self):
        self.waits_behind(8, 8, "quota", 'queue "a" has 8 gpus of flavor "gpu"')

    def test_a_borrowing_limit(self):
        self.waits_behind(8, 0, "borrowing_limit", 'queue "a" may borrow 4', own={"limits": {"borrowingLimit": 4}})

    def test_a_lending_limit(self):
        self.waits_behind(8, 0, "lending_limit", 'queue "b" kept its idle', other={"limits": {"lendingLimit": 2}})

    def test_quota_that_another_has_borrowed(self):
        self.waits_behind(0, 12, "borrowed", 'queue "b" had borrowed')

    def test_the_head_of_a_strict_queue_and_an_admission_check(self):
        self.site([cluster_queue("a", {"gpu": 8}, queueingStrategy="StrictFIFO")], workload("a/first", 4, reserved=0, ended=100),
                  workload("a/large", 8, made=5, reserved=100, ended=150), workload("a/small", 1, made=10, reserved=150, admitted=180, ended=200))
        self.assertEqual(self.wait_of("a/small"), {"strict_fifo": 90, "quota": 50, "admission_check": 30})

    def test_a_wait_with_quota_to_spare_is_not_put_down_to_quota(self):
        self.site([cluster_queue("a", {"gpu": 8})], workload("a/train", 8, reserved=60, ended=100))
        self.assertEqual(self.wait_of("a/train"), {"unexplained": 60})

    def test_admitted_pods_that_fit_no_node_are_a_finding(self):
        self.site([cluster_queue("a", {"gpu": 16})], workload("a/small", 4, pods=2, reserved=0, ended=700), workload("a/large", 8, made=10, reserved=10, ended=800),
                  *(gpu_pod("a/small", number, 4, bound=0, ended=700, node=f"g{number}") for number in range(2)),
                  gpu_pod("a/large", 0, 8, made=10, bound=700, ended=800, node="g0"))
        self.assertEqual(self.wait_of("a/large"), {"no_node": 690})
        self.assertEqual(self.wait_of("a/large-0"), {"no_node": 690})
        found = [(each["job"], each["shortfall"]) for each in self.json("audit")["findings"] if each["kind"] == "scattered"]
        self.assertEqual(found, [("a/large", {"gpus": 8 * 690})])
        self.assertEqual(self.used("role", resource="gpus"), {"a": 8 * 700 + 8 * 100})

    def test_a_change_of_quota_holds_from_its_time(self):
        self.site([cluster_queue("a", {"gpu": 8})], workload("a/first", 8, reserved=0, ended=500), workload("a/train", 8, reserved=300, ended=400))
        self.load(lines_of(stamped((100, cluster_queue("a", {"gpu": 16})))), to=None)
        self.assertEqual(self.wait_of("a/train"), {"quota": 100, "unexplained": 200})


class Shares(KueueTest):
    def entitled(self, *flags):
        return {row["role"]: row["entitled"]["gpus"] / 700 for row in self.json("audit", "--to", START + 700, *flags)["rows"]}

    def test_idle_quota_is_divided_by_weight_after_the_nominal_quotas(self):
        self.site([cluster_queue("a", {"gpu": 4}, fairSharing={"weight": 3}), cluster_queue("b", {"gpu": 4}), cluster_queue("idle", {"gpu": 8})],
                  workload("a/waits", 4, pods=1), workload("a/too", 4, pods=3), workload("b/runs", 8, pods=2, reserved=0, ended=900),
                  *(gpu_pod("b/runs", number, 8, bound=0, ended=900, node=f"g{number}") for number in range(2)))
        self.assertEqual(self.entitled(), {"a": 8, "b": 8})
        self.assertEqual(self.entitled("--set", "kueue.fairSharing=true"), {"a": 10, "b": 6})
        self.assertEqual(self.entitled("--set", "kueue.queue.idle.lendingLimit.gpu.gpus=2"), {"a": 4, "b": 6})
        finding, = (each for each in self.json("audit")["findings"] if each["kind"] == "below_nominal")
        self.assertEqual([finding[key] for key in ("role", "queue", "flavor", "borrower", "shortfall")], ["a", "a", "gpu", "b", {"gpus": 4 * 900}])


class Evictions(KueueTest):
    def life(self):
        """Of a Workload that is evicted twice."""
        def evicted(seconds, count, **rest):
            why = condition("Preempted", True, seconds, "InCohortReclamation", "Preempted to accommodate a workload (UID: uid-w-urgent, JobUID: j)")
            return workload("a/train", 8, schedulingStats={"evictions": [{"count": count}]}, **rest,
                            conditions=[condition("Evicted", True, seconds, "Preempted"), why, condition("Requeued", True, seconds, "Preempted"),
                                        condition("QuotaReserved", False, seconds)])

        def again(seconds, requeued, count, **rest):
            return workload("a/train", 8, reserved=seconds, schedulingStats={"evictions": [{"count": count}]}, **rest,
                            conditions=[condition("Evicted", False, seconds), condition("Requeued", True, requeued, "Preempted")])

        return [(0, workload("a/train", 8)), (10, workload("a/train", 8, reserved=10)), (50, evicted(50, 1)), (100, again(100, 50, 1)),
                (120, evicted(120, 2)), (200, again(200, 120, 2)), (300, again(200, 120, 2, ended=300, accumulatedPastExecutionTimeSeconds=60))]

    def check(self, evictions):
        result = self.json("explain", "--job", "a/train")
        self.assertEqual(result["job"]["wait_s"], 10 + 50 + 80)
        self.assertEqual([(each["by"], each["count"], each["lost"]["gpus"]) for each in result["evictions"]], evictions)

    def setUp(self):
        super().setUp()
        self.site([cluster_queue("a", {"gpu": 8})], workload("b/urgent", 8, reserved=0, ended=1), to=1)
        self.whole = [("b/urgent", 1, 8 * 40), ("b/urgent", 1, 8 * 20)]

    def test_a_watch_has_each_with_its_cause(self):
        self.load(lines_of(stamped(*self.life())), to=None)
        self.check(self.whole)
        finding, = (each for each in self.json("audit")["findings"] if each["kind"] == "repeated_preemption")
        self.assertEqual((finding["evictions"], finding["shortfall"]["gpus"]), (2, 8 * 60))
        self.assertNotIn("secret", self.output("log"))

    def test_a_list_has_their_count_and_the_whole_wait(self):
        self.load(list_of(self.life()[-1][1]), to=None)
        self.check([(None, 2, 8 * 60)])

    def test_files_may_overlap_and_come_in_any_order(self):
        for part in (slice(3, None), slice(0, 5), slice(3, None)):
            self.load(lines_of(stamped(*self.life()[part])), to=None)
        self.check(self.whole)

    def test_the_log_imports_as_the_same_history(self):
        self.load(lines_of(stamped(*self.life())), to=None)
        self.load(self.output("log"), ledger="copy", to=None)
        self.assertEqual(self.json("explain", "--job", "a/train", "--ledger", "copy")["summary"], self.json("explain", "--job", "a/train")["summary"])


class Replays(KueueTest):
    def waits(self, *flags):
        return {each["role"]: each["candidate"]["wait_max_s"] for each in self.json("replay", *flags)["roles"]}

    def borrowed(self):
        self.site([cluster_queue("a", {"gpu": 8}), cluster_queue("b", {"gpu": 8})],
                  workload("b/wide", 8, pods=2, reserved=0, ended=600), workload("a/train", 8, made=100, reserved=600, ended=700))

    def test_a_manifest_in_either_version_replaces_the_queue_of_its_name(self):
        self.borrowed()
        old = kueue_object("ClusterQueue", "a", "v1beta1", spec={"cohort": "all", "namespaceSelector": {}, "resourceGroups": resource_groups({"gpu": 8}),
                                                                 "flavorFungibility": {"whenCanBorrow": "Borrow"}} | RECLAIMS)
        self.assertEqual(self.waits(), {"a": 500, "b": 0})
        for manifest in (cluster_queue("a", {"gpu": 8}, **RECLAIMS), old):
            self.write("change.yaml", yaml.safe_dump_all([manifest, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}]))
            self.assertEqual(self.waits("--site", "change.yaml"), {"a": 0, "b": 100})

    def test_what_cannot_have_an_effect_is_refused_or_named(self):
        self.borrowed()
        self.assertIn('ClusterQueue "c"', self.refusal("replay", "--set", "kueue.queue.c.nominalQuota.gpu.gpus=4"))
        self.assertIn("it has gpu.cpus, gpu.gpus", self.refusal("replay", "--set", "kueue.queue.a.nominalQuota.h100.gpus=4"))
        self.assertIn("kueue.fairSharing=true", " ".join(self.json("replay", "--set", "kueue.queue.a.weight=2")["notes"]))
        self.write("change.json", json.dumps(flavor("gpu", topologyName="racks")))
        self.assertIn("not modelled, so their effect is missing: topology", " ".join(self.json("replay", "--site", "change.json")["notes"]))

    def test_work_that_runs_at_the_start_of_a_period_keeps_its_quota(self):
        self.borrowed()
        self.assertEqual(self.waits("--from", START + 50, "--add-nodes", "2:g0")["a"], 500)

    def circles(self, times):
        """Three Workloads that evict each other under fair sharing, once in each 10,000 seconds."""
        rules = {"preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}}
        self.site([cluster_queue("a", {"gpu": 0}, **rules), cluster_queue("b", {"gpu": 0}, **rules), cluster_queue("idle", {"gpu": 8})],
                  *(each for t in range(0, 10_000 * times, 10_000) for each in (
                      workload(f"a/small{t}", 2, made=t, reserved=t, ended=t + 500),
                      workload(f"b/wide{t}", 7, made=t + 1, reserved=t + 500, ended=t + 700),
                      workload(f"a/urgent{t}", 8, made=t + 2, priority=9, reserved=t + 700, ended=t + 900))), to=None)

    def test_a_replay_stops_where_circles_have_no_end(self):
        self.circles(3000)
        self.assertIn("outnumber new Workloads by 20,000", self.refusal("replay", "--set", "kueue.fairSharing=true"))
        self.assertEqual(self.json("replay", "--set", "kueue.fairSharing=true", "--to", START + 1_000_000)["candidate"]["finished"], 300)

    def test_preemption_in_a_circle_is_named_first(self):
        self.circles(1)
        codes = lambda *flags: [note["code"] for note in self.json("replay", *flags)["note_details"]]
        self.assertEqual(codes("--set", "kueue.fairSharing=true")[0], "preemption_loop")
        self.assertNotIn("preemption_loop", codes())
        fair = self.json("replay", "--set", "kueue.fairSharing=true", "--save", "saved")["candidate"]
        self.assertEqual((fair["finished"], fair["killed"]), (3, 0))
        self.assertLess(fair["preemptions"], 50)
        self.assertIn("same", self.output("verify", "--ledger", "saved"))
        self.assertRegex(self.output("sweep", "--vary", "kueue.fairSharing=false,true"), r"\ntrue .* evicts in circles\n")

    def test_a_recorded_change_of_policy_acts_at_once(self):
        self.borrowed()
        self.load(lines_of(stamped((200, cluster_queue("a", {"gpu": 8}, **RECLAIMS)))), to=None)
        self.assertEqual(self.waits()["a"], 100)

    def test_a_workload_is_admitted_before_one_that_comes_later_in_the_same_second(self):
        self.site([cluster_queue("a", {"gpu": 8})], to=None)
        first, urgent = workload("a/first", 8, made=10), workload("a/urgent", 8, made=10, priority=9)
        self.load(lines_of(stamped((10.2, first), (10.3, workload("a/first", 8, made=10, reserved=10)), (10.6, urgent),
                                   (110, workload("a/first", 8, made=10, reserved=10, ended=110)),
                                   (110.1, workload("a/urgent", 8, made=10, priority=9, reserved=110)),
                                   (510, workload("a/urgent", 8, made=10, priority=9, reserved=110, ended=510)))), to=None)
        self.assertAlmostEqual(self.waits()["a"], 100, delta=2)

    def test_a_few_seconds_of_error_in_short_waits_are_close(self):
        def verdict(lag):
            self.load(list_of(flavor("gpu"), cluster_queue("a", {"gpu": 8}), local_queue("a"), *gpu_nodes(1),
                              workload("a/train", 8, made=10, reserved=10 + lag, ended=500)), to=1000, ledger=f"lag{lag}")
            return self.json("replay", "--ledger", f"lag{lag}")["fidelity"]["verdict"]
        self.assertEqual((verdict(3), verdict(30)), ("close", "rough"))

    def test_a_saved_replay_verifies(self):
        self.borrowed()
        self.output("replay", "--set", "kueue.queue.a.reclaimWithinCohort=Any", "--save", "saved")
        self.assertIn("same", self.output("verify", "--ledger", "saved"))
        self.assertEqual(self.json("explain", "--ledger", "saved", "--job", "b/wide")["wait"], {"quota": 100})

    def test_a_confirmed_search_ends_with_its_patch(self):
        self.site([cluster_queue("a", {"gpu": 8})],
                  *(workload(f"a/j{number}", 8, made=number // 2 * 1000, reserved=number // 2 * 1000 + number % 2 * 400,
                             ended=number // 2 * 1000 + number % 2 * 400 + 400) for number in range(40)), to=None)
        line, = (each for each in self.output("tune", "--minimize", "wait_mean", "--vary", "kueue.queue.a.nominalQuota.gpu.gpus=8,16").splitlines() if "kubectl" in each)
        *command, patch = shlex.split(line)
        self.assertEqual(command, ["kubectl", "patch", "clusterqueue", "a", "--type=json", "-p"])
        self.assertEqual(json.loads(patch)[1], {"op": "add", "path": "/spec/resourceGroups/0/flavors/0/resources/1/nominalQuota", "value": "16"})

    def test_the_example_predicts_what_the_real_kueue_did_under_other_policies(self):
        self.output("import", SOURCE / "examples/kueue-capture", "--ledger", "ledger")
        for case, real in json.loads((SOURCE / "tests/lab/days/kueue.json").read_text()).items():
            result = self.json("replay", "--noise", 8, *(word for setting in real["settings"] for word in ("--set", setting)))
            self.assertAlmostEqual(result["candidate"]["delay_mean_over_runs_s"], real["delay_s"]["all"], delta=max(5, real["delay_s"]["all"] / 4), msg=case)


class WithoutKueuesObjects(KueueTest):
    def test_time_behind_its_gate_is_waiting_and_each_report_says_first_what_is_missing(self):
        gated = gpu_pod("a/train", 0, 8, made=10, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
        self.load(lines_of(stamped((0, gpu_nodes(1)[0]), (10, gated), (300, gpu_pod("a/train", 0, 8, made=10, bound=300, node="g0")))), to=400)
        self.assertEqual(self.json("explain", "--job", "a/train")["job"]["wait_s"], 290)
        for command in (["explain", "--role", "a"], ["audit"], ["replay"], ["report", "--from", at(0), "--to", at(400)]):
            self.assertTrue(self.output(*command).startswith("Kueue admits work on this cluster"), command)

    def test_a_gang_stays_a_gang_and_its_job_is_credited_whole(self):
        gang = {"pod-group.scheduling.sigs.k8s.io/name": "ddp", "pod-group.scheduling.sigs.k8s.io/min-available": "2"}
        self.load(list_of(*gpu_nodes(2), *(gpu_pod("a/ddp", number, 8, gang, made=number, bound=2, ended=3602, node=f"g{number}") for number in range(2))), to=4000)
        self.assertEqual(self.json("replay", "--set", "roles.a.limit=gpus:8", "--noise", 4)["candidate"]["started"], 0)
        self.write("rates.toml", 'currency = "USD"\n[rates]\ncpus = 0\ngpus = 1\n')
        self.output("credit", "--job", "a/ddp", "--reason", "a bad node")
        self.assertEqual(self.json("statement", "--month", at(0)[:7], "--rates", "rates.toml")["total"], 0)

    def test_a_replay_cannot_tell_what_a_larger_resource_quota_would_do(self):
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q", "namespace": "a", "creationTimestamp": at(-50)}, "spec": {"hard": {"cpu": "2"}}}
        self.load(list_of(node("n1"), quota, pod("p", bound=0, ended=50)))
        for limit, cannot_tell in (("cpus:4", True), ("cpus:1", False)):
            self.assertEqual("cannot tell" in " ".join(self.json("replay", "--set", f"roles.a.limit={limit}")["notes"]), cannot_tell)
