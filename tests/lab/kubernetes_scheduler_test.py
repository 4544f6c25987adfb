"""`serve --schedule-kubernetes` against a real control plane. `./dev lab` runs it."""
import json
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
from kubernetes_cluster import GANG, ClusterTest, gang_labels, our_pod, pod_of
from kubernetes_kubelet import Kubelet, is_over
from kubernetes_placement import REQUIRED, has_room, random_node, random_pod, suits
from support import wait_until


class Scheduling(ClusterTest):
    def setUp(self):
        super().setUp()
        for team in ("first", "second"):
            self.cluster.add_namespace(team)

    def wait_for_reason(self, name, words, space="first"):
        wait_until(lambda: words in self.cluster.why_waits(space, name) or time.sleep(0.1))

    def compete(self, kubelet, scheduler, changes):
        """The first team floods 32 cpus, and the second arrives. Gives the cpus that each held after each change."""
        for number in range(4):
            self.cluster.add_node(f"n{number}", 8)
        dice, held = random.Random(1), []
        for team, count in (("first", 1200), ("second", 220)):
            for number in range(count):
                self.cluster.add_pod(team, pod_of(f"p{number}", "1", round(dice.uniform(2, 4), 2), schedulerName=scheduler))
        for change in changes:
            change()
            time.sleep(5)
            since = time.time()
            time.sleep(10)
            used = self.used("--from", since, "--to", since + 10)
            truth = kubelet.used("cpu", since, since + 10)
            self.assertAlmostEqual(used["first"] / truth["first"], 1, delta=0.1)
            held.append((truth["first"] / 10, truth["second"] / 10))
        print(f"\n{scheduler}:", ", then ".join(f"{a:.1f} and {b:.1f} cpus" for a, b in held), file=sys.stderr)
        return held

    def test_two_teams_converge_to_their_weights(self):
        daemon = self.schedule()
        triple = lambda: daemon.call("PATCH", "/v1/policy", json.dumps({"roles": {"first": {"weight": 3}}})).json
        with Kubelet(self.cluster) as kubelet:
            equal, tripled = self.compete(kubelet, "fairledger", [lambda: None, triple])
        self.assertAlmostEqual(equal[0] / equal[1], 1, delta=0.1)
        self.assertAlmostEqual(tripled[0] / tripled[1], 3, delta=0.3)

    def test_under_kube_scheduler_the_same_pods_leave_the_second_team_short(self):
        self.record()
        self.cluster.start_scheduler()
        with Kubelet(self.cluster) as kubelet:
            self.compete(kubelet, "default-scheduler", [lambda: None, lambda: None])
        findings = self.json("audit", "--for", "3s", "--below", "80%")["findings"]
        self.assertIn(("starvation", "second"), [(each["kind"], each["role"]) for each in findings])

    def test_fair_share_over_past_use_favours_the_team_that_has_had_less(self):
        cluster = self.cluster
        cluster.add_node("n0", 2)
        self.write("policy.toml", (Path(__file__).resolve().parents[2] / "examples/kubernetes-decay.toml").read_text())
        self.schedule("--policy", "policy.toml")
        cluster.add_pod("first", our_pod("past", "2"))
        wait_until(cluster.bound)
        cluster.add_pod("first", our_pod("older", "2"))
        time.sleep(2)
        cluster.add_pod("second", our_pod("newer", "2"))
        time.sleep(61 - time.time() % 60)  # priorities are worked out on the minute
        self.wait_for_reason("newer", "no room", "second")
        cluster.delete_pod("first", "past")
        self.assertEqual(wait_until(cluster.bound), {"newer": "n0"})
        self.assertTrue(self.json("verify")["ok"])

    def test_other_schedulers_pods_count_toward_their_owners_shares(self):
        cluster = self.cluster
        cluster.add_node("n0", 4)
        cluster.add_pod("first", pod_of("theirs", "3", nodeName="n0"))
        cluster.add_pod("first", our_pod("older"))
        cluster.add_pod("second", our_pod("newer"))
        self.schedule()
        self.wait_for_reason("older", "no room")
        self.assertEqual(cluster.bound(), {"theirs": "n0", "newer": "n0"})

    def test_no_pod_is_bound_against_its_wishes_or_twice(self):
        cluster, dice = self.cluster, random.Random(7)
        nodes = {f"n{number}": cluster.call("POST", "/api/v1/nodes", random_node(f"n{number}", dice)) for number in range(12)}
        cluster.start_scheduler()
        self.schedule()
        with Kubelet(cluster) as kubelet:
            for number in range(500):
                cluster.add_pod(dice.choice(["first", "second"]), random_pod(f"p{number}", dice, list(nodes)))
                time.sleep(0.02)
            can_run = lambda pod: any(suits(pod, node) and has_room(pod, node, []) for node in nodes.values())
            is_ours = lambda pod: pod["spec"]["schedulerName"] == "fairledger"
            wait_until(lambda: not any(is_ours(pod) and can_run(pod) and not is_over(pod) for pod in cluster.pods()) or time.sleep(1), 180)
        # What the daemon knew at each placing is what its journal had by then.
        pods, running, placed = {pod["metadata"]["uid"]: pod for pod in cluster.pods()}, {}, Counter()
        for record in self.whole_log():
            if record["type"] == "task_ended":
                del running[record["task"]]
            for task in record.get("tasks", []) if record["type"] == "accept" else []:
                pod, node = pods[task["task"]], nodes[record["agent"]]
                beside = [pods[uid] for uid, where in running.items() if where == record["agent"]]
                self.assertTrue(record.get("unoffered") or is_ours(pod) and suits(pod, node) and has_room(pod, node, beside), record)
                running[task["task"]] = record["agent"]
                placed[task["task"], record["agent"]] += not record.get("unoffered")
        ours = [(uid, pod["spec"]["nodeName"]) for uid, pod in pods.items() if is_ours(pod) and "nodeName" in pod["spec"]]
        self.assertTrue(all(placed[bind] for bind in ours))
        self.assertGreater(len(ours), 150)
        self.assertGreater(sum(not is_ours(pod) and "nodeName" in pod["spec"] for pod in pods.values()), 50)
        # And the cluster's own order of events shows no node overfull with ours alone.
        holding = {}
        for uid, pod in kubelet.changes:
            if pod and is_ours(pod) and "nodeName" in pod["spec"] and not is_over(pod):
                beside = [other for key, other in holding.items() if key != uid and other["spec"]["nodeName"] == pod["spec"]["nodeName"]]
                self.assertTrue(has_room(pod, nodes[pod["spec"]["nodeName"]], beside))
                holding[uid] = pod
            else:
                holding.pop(uid, None)
        metrics = cluster.call("GET", "/metrics").decode().splitlines()
        answers = [line for line in metrics if line.startswith("apiserver_request_total") and 'subresource="binding"' in line]
        self.assertEqual(['code="201"' in line for line in answers], [True], "a second bind would have been refused")
        self.assertTrue(self.json("verify")["ok"])

    def test_other_pods_anti_affinity_is_honoured_as_kube_scheduler_does(self):
        cluster = self.cluster
        cluster.add_namespace("rival", side="other")
        for name, labels in (("guarded", {"zone": "a"}), ("near", {"zone": "a"}), ("far", {"zone": "b"}), ("bare", {})):
            cluster.add_node(name, 64, labels | {"host": name})
        of_app = lambda app, **more: {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": app}}} | more
        terms = [of_app("own"), of_app("host", topologyKey="host"), of_app("listed", namespaces=["second"]),
                 of_app("chosen", namespaceSelector={"matchLabels": {"side": "other"}}), of_app("anywhere", namespaceSelector={}),
                 of_app("unlabelled", topologyKey="rack"), {"topologyKey": "zone"},
                 {"topologyKey": "zone", "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["x", "among"]}]}}]
        cluster.add_pod("first", pod_of("guard", nodeName="guarded", affinity={"podAntiAffinity": {REQUIRED: terms}}))
        cluster.start_scheduler()
        self.schedule()
        cases = [(space, app, node) for space in ("first", "second", "rival") for node in ("guarded", "near", "far", "bare")
                 for app in ("own", "host", "listed", "chosen", "anywhere", "unlabelled", "among")]
        for space, app, node in cases:
            for scheduler in ("fairledger", "default-scheduler"):
                cluster.add_pod(space, pod_of(f"{scheduler}.{space}.{app}.{node}", "100m", labels={"app": app}, requests={"memory": "1Mi"},
                                              schedulerName=scheduler, nodeSelector={"host": node}))

        def waiting(scheduler):
            pods = [pod for pod in cluster.pods() if pod["spec"]["schedulerName"] == scheduler and "nodeName" not in pod["spec"]]
            return {pod["metadata"]["name"].partition(".")[2]: str(pod["status"].get("conditions")) for pod in pods}

        for scheduler in ("fairledger", "default-scheduler"):
            wait_until(lambda: all("anti-affinity" in why for why in waiting(scheduler).values()) or time.sleep(0.2))
        self.assertEqual(set(waiting("fairledger")), set(waiting("default-scheduler")))
        self.assertEqual(len(waiting("fairledger")), 15)
        self.assertNotRegex(cluster.why_waits("second", "fairledger.second.listed.near"), "first|guard")
        cluster.call("PATCH", "/api/v1/namespaces/rival", {"metadata": {"labels": {"side": "ours"}}})
        wait_until(lambda: len(waiting("fairledger")) == 13)
        cluster.call("PATCH", "/api/v1/nodes/guarded", {"metadata": {"labels": {"zone": "c"}}})
        wait_until(lambda: {name.rpartition(".")[2] for name in waiting("fairledger")} == {"guarded"})
        cluster.delete_pod("first", "guard")
        wait_until(lambda: not waiting("fairledger"))
        self.assertTrue(self.json("verify")["ok"])

    def test_after_kills_and_a_bounce_every_pod_is_bound_and_no_gang_is_left_half_started(self):
        cluster, dice = self.cluster, random.Random(3)
        for number in range(6):
            cluster.add_node(f"n{number}", 8)
        daemon = self.schedule()
        with Kubelet(cluster) as kubelet:
            for turn in range(14):
                for member in range(12):
                    cluster.add_pod("first", our_pod(f"g{turn}-{member}", "1", 1.5, gang_labels(f"g{turn}", 12)))
                    cluster.add_pod("second", our_pod(f"p{turn}-{member}", "1", dice.uniform(0.2, 1.5)))
                time.sleep(dice.uniform(0, 0.12))
                if turn == 7:
                    cluster.kill("kube-apiserver")
                    cluster.start_api()
                    continue
                daemon.stop(signal.SIGKILL)
                daemon = self.schedule()
            wait_until(lambda: all(map(is_over, cluster.pods())) or time.sleep(0.5), 120)
        self.assertEqual(Counter(pod["status"]["phase"] for pod in cluster.pods()), {"Succeeded": 14 * 24})
        log = self.whole_log()
        names = {each["job"]: each["name"] for each in log if each["type"] == "job_submitted"}
        placings = Counter((names[task["task"]].partition("-")[0], each["t"]) for each in log if each["type"] == "accept" for task in each["tasks"])
        self.assertEqual([count for (gang, _), count in placings.items() if gang.startswith("first/")], [12] * 14)
        wait_until(lambda: len(self.logged("task_ended")) == 14 * 24)
        self.assertTrue(self.json("verify")["ok"])
        self.assertIn("cycles", self.output("replay", "--shadow", "--set", "roles.first.weight=2"))
        self.assertIn("second", self.output("replay", "--set", "roles.first.weight=2"))
        self.assertIn("first", self.output("audit", "--for", "1s"))
        self.write("rates.toml", 'currency = "EUR"\n[rates]\ncpus = 100\n')
        self.assertIn("second", self.output("statement", "--month", time.strftime("%Y-%m", time.gmtime()), "--rates", "rates.toml"))

    def test_the_time_without_the_api_server_is_downtime(self):
        cluster = self.cluster
        cluster.add_node("n0", 1)
        self.schedule("--tick-every", "2s")
        cluster.add_pod("first", our_pod("runs"))
        wait_until(cluster.bound)
        cluster.kill("kube-apiserver")
        down = time.time()
        time.sleep(6)
        launched = time.time()  # it answers before it calls itself ready, so only this much is surely downtime
        cluster.start_api()
        cluster.add_pod("first", our_pod("waits"))
        self.wait_for_reason("waits", "no room")
        back = time.time()
        spans = self.logged("downtime")
        self.assertAlmostEqual(spans[0]["t"], down, delta=0.5)
        self.assertEqual([each["t"] for each in spans[1:]], [each["until"] for each in spans[:-1]])
        self.assertTrue(launched < spans[-1]["until"] < back, spans)
        self.assertTrue(self.json("verify")["ok"])

    def test_a_gang_that_was_placed_before_a_crash_is_bound_after_it(self):
        cluster = self.cluster
        cluster.add_node("n0", 8)
        self.deny_binds("g1")
        daemon = self.schedule()
        for member in range(3):
            cluster.add_pod("first", our_pod(f"g{member}", labels=gang_labels("g", 3)))
        wait_until(lambda: len(cluster.bound()) == 2)
        daemon.stop(signal.SIGKILL)
        self.allow_binds()
        cluster.add_pod("second", our_pod("rival", "6"))
        self.schedule()
        wait_until(lambda: set(cluster.bound()) == {"g0", "g1", "g2"})

    def test_a_gangs_later_pod_starts_alone_and_a_new_run_of_its_name_does_not(self):
        cluster = self.cluster
        cluster.add_node("n0", 8)
        self.schedule()

        def add(name, owner):
            pod = our_pod(name, "1", 0.5, gang_labels("g", 2))
            pod["metadata"]["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "Job", "name": owner, "uid": owner}]
            cluster.add_pod("first", pod)

        with Kubelet(cluster):
            for names, owner in ((["a", "b"], "monday"), (["c"], "monday")):
                for name in names:
                    add(name, owner)
                wait_until(lambda: all(map(is_over, cluster.pods())))
                time.sleep(2)
            add("d", "tuesday")
            self.wait_for_reason("d", "its gang needs 2")

    def deny_binds(self, name):
        policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
        self.cluster.call("POST", policies + "ies", {"metadata": {"name": "deny"}, "spec": {
            "matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": f"request.name != '{name}'"}]}})
        self.cluster.call("POST", policies + "ybindings", {"metadata": {"name": "deny"}, "spec": {"policyName": "deny", "validationActions": ["Deny"]}})
        time.sleep(3)  # the server loads policies once a second

    def allow_binds(self):
        self.cluster.call("DELETE", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/deny")

    def test_a_failed_bind_and_a_refusal_free_their_room(self):
        cluster = self.cluster
        cluster.add_node("n0", 2)
        self.deny_binds("denied")
        self.schedule()
        with Kubelet(cluster):
            cluster.add_pod("first", our_pod("denied", "2"))
            wait_until(lambda: cluster.events_of("first", "denied", "FailedBinding"))
            cluster.add_pod("first", our_pod("refused", "2", labels={"refuse": "yes"}))
            cluster.add_pod("first", our_pod("next", "2", 1))
            wait_until(lambda: "next" in cluster.bound())
            self.allow_binds()
            wait_until(lambda: "denied" in cluster.bound())
        self.assertEqual({each["state"] for each in self.logged("task_ended")}, {"BIND_FAILED", "REFUSED", "SUCCEEDED"})

    def test_the_rest_of_a_gang_has_first_claim_after_a_failed_bind(self):
        cluster = self.cluster
        cluster.add_node("n0", 4)
        self.deny_binds("g1")
        self.schedule()
        for member in range(2):
            cluster.add_pod("first", our_pod(f"g{member}", "2", labels=gang_labels("g", 2)))
        self.assertIn("first claim", wait_until(lambda: cluster.events_of("first", "g1", "GangIncomplete"))[0])
        cluster.add_pod("second", our_pod("rival", "2"))  # whose share is smaller
        self.wait_for_reason("rival", "no room", "second")
        self.allow_binds()
        wait_until(lambda: len(cluster.bound()) == 2)
        self.assertEqual(set(cluster.bound()), {"g0", "g1"})

    def test_each_pod_that_waits_says_why_once(self):
        cluster = self.cluster
        cluster.add_node("open", 4, {"pool": "open"})
        cluster.add_node("closed", 4, {"pool": "closed"})
        cluster.call("PATCH", "/api/v1/nodes/closed", {"spec": {"unschedulable": True}})
        cluster.add_pod("second", pod_of("hog", "3", nodeName="open"))
        self.schedule("--set", "roles.first.limit=mem:4GB")
        spread = {"maxSkew": 1, "topologyKey": "pool", "whenUnsatisfiable": "DoNotSchedule"}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "pool", "labelSelector": {}}]}}
        cases = {
            "too small": our_pod("huge", "64"), "there was no room": our_pod("late", "2", nodeSelector={"pool": "open"}),
            "a cordon": our_pod("cordoned", nodeSelector={"pool": "closed"}), "a limit was reached": our_pod("greedy", requests={"memory": "5Gi"}),
            "topology spreading": our_pod("spread", topologySpreadConstraints=[spread]), "pod affinity": our_pod("apart", affinity=apart),
            "volume claims": our_pod("stateful", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]),
            "resource claims": our_pod("dynamic", resourceClaims=[{"name": "r", "resourceClaimName": "c"}]),
            "gang marker": our_pod("marked", labels={"scheduling.x-k8s.io/pod-group": "theirs"}),
            "its gang needs 2": our_pod("lonely", labels=gang_labels("g", 2)), "min-available": our_pod("sizeless", labels={f"{GANG}/name": "h"})}
        for pod in [*cases.values(), our_pod("gated", schedulingGates=[{"name": "example.com/wait"}])]:
            cluster.add_pod("first", pod)
        for words, pod in cases.items():
            self.wait_for_reason(pod["metadata"]["name"], words)
        time.sleep(7)
        for pod in cases.values():
            name = pod["metadata"]["name"]
            self.assertEqual(cluster.events_of("first", name, "FailedScheduling"), [cluster.why_waits("first", name)])
            self.assertNotRegex(cluster.why_waits("first", name), "second|hog")
        self.assertIn("there was no room", cluster.kubectl("describe", "pod", "-n", "first", "late"))
        self.assertIn("there was no room", " ".join(self.output("explain", "--job", "first/late").split()))
        for name, words in (("apart", "pod affinity"), ("stateful", "volume claims"), ("dynamic", "resource claims"), ("gated", "gate"), ("marked", "gang marker")):
            self.assertRegex(" ".join(self.output("explain", "--job", f"first/{name}").split()), f'Job "first/{name}" .* the work was held[^.]*{words}')
        self.assertEqual(set(cluster.bound()), {"hog"})
        cluster.call("PATCH", "/api/v1/nodes/closed", {"spec": {"unschedulable": False}})
        cluster.call("PATCH", "/api/v1/namespaces/first/pods/gated", {"spec": {"schedulingGates": None}})
        wait_until(lambda: set(cluster.bound()) == {"hog", "cordoned", "gated"})
        self.assertIn("Of the 6 jobs replayed", self.output("replay", "--set", "roles.first.weight=2"))  # none while it was withheld

    def test_only_the_holder_of_the_lease_binds(self):
        cluster = self.cluster
        cluster.add_node("n0", 8)
        leader, standby = self.schedule(), self.schedule(metric="connected", ledger="standby")
        offers = lambda ledger: self.json("info", "--ledger", ledger)["offers"]
        cluster.add_pod("first", our_pod("p0"))
        wait_until(cluster.bound)
        self.assertEqual((offers("ledger"), offers("standby")), (1, 0))
        leader.process.send_signal(signal.SIGSTOP)
        frozen = time.time()
        cluster.add_pod("first", our_pod("p1"))
        wait_until(lambda: "p1" in cluster.bound())
        self.assertGreater(time.time() - frozen, 12)
        leader.process.send_signal(signal.SIGCONT)
        cluster.add_pod("first", our_pod("p2"))
        wait_until(lambda: "p2" in cluster.bound() and "kubernetes_leader 0" in leader.get("/metrics").text)
        self.assertEqual((offers("ledger"), offers("standby")), (1, 2))
        standby.stop()
        cluster.add_pod("first", our_pod("p3"))
        wait_until(lambda: "p3" in cluster.bound(), 10)
        self.assertTrue(self.json("verify")["ok"])
