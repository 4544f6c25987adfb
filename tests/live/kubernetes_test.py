"""A short run of the recorder and the scheduler against a real control plane. tests/lab has the long ones."""
from kubernetes_cluster import ClusterTest, gang_labels, our_pod, pod_of
from kubernetes_kubelet import Kubelet
from support import agent, wait_until

SECRET = "hunter2-d41d8cd98f00"


class Kubernetes(ClusterTest):
    def test_pods_are_recorded_without_their_secrets(self):
        cluster = self.cluster
        cluster.add_namespace("web", team="platform")
        cluster.add_node("n1", labels={"nvidia.com/gpu.product": "A100"}, **{"nvidia.com/gpu": "2"})
        cluster.call("POST", "/api/v1/namespaces/web/resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": {"requests.cpu": "6"}}})
        daemon = self.record("--role-from", "namespace-label:team,namespace")
        with Kubelet(cluster) as kubelet:
            pod = pod_of("train", "2", seconds=2, requests={"nvidia.com/gpu": "1"}, nodeName="n1")
            pod["metadata"]["annotations"]["password"] = SECRET
            pod["spec"]["containers"][0] |= {"env": [{"name": "PASSWORD", "value": SECRET}], "args": [SECRET]}
            cluster.add_pod("web", pod)
            cluster.add_pod("web", pod_of("waits"))
            wait_until(lambda: cluster.pod("web", "train")["status"]["phase"] == "Succeeded")
            wait_until(lambda: any(job.get("state") == "SUCCEEDED" for job in self.logged("job_observed")))
        self.assertAlmostEqual(self.used()["platform/web"], kubelet.used("cpu")["web"], delta=1)
        self.assertEqual(self.used("--resources", "gpus/A100", resource="gpus/A100"), self.used(resource="gpus"))
        self.assertEqual(self.json("info")["policy"]["roles"], {"platform/web": {"limit": "cpus:6"}})
        self.assertIn("still waiting", self.output("explain", "--job", "web/waits"))
        self.assertEqual(daemon.stop(), 0)
        self.assertTrue(self.json("verify")["ok"])
        self.assertNotIn(SECRET, self.output("log") + daemon.log.read_text())
        self.assertEqual([file for file in daemon.ledger.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()], [])

    def test_a_resize_is_no_further_job_and_another_schedulers_pod_has_no_wait(self):
        cluster = self.cluster
        cluster.add_namespace("a")
        cluster.add_node("n1", 4)
        cluster.add_pod("a", pod_of("theirs", "4", nodeName="n1"))
        daemon = self.schedule()
        cluster.add_pod("a", our_pod("ours", "1"))
        wait_until(lambda: "there was no room" in cluster.why_waits("a", "ours"))
        cluster.delete_pod("a", "theirs")
        wait_until(lambda: "ours" in cluster.bound())
        cluster.call("PATCH", "/api/v1/namespaces/a/pods/ours/resize",
                     {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}})
        wait_until(lambda: len(self.logged("accept")) == 3)
        self.assertEqual(daemon.stop(), 0)
        self.assertEqual((self.json("info")["jobs"], self.json("usage")["total"]["jobs"]), (2, 2))
        replay = self.json("replay")
        for side in ("recorded", "baseline"):
            self.assertEqual((replay[side]["jobs"], replay[side]["wait_mean_s"]), (2, replay[side]["wait_max_s"]))
        self.write("rates.toml", 'currency = "EUR"\n[rates]\ncpus = 3600\n')
        month = self.json("info")["from"][:7]
        self.output("credit", "--job", "a/ours", "--reason", "a bad node", "--month", month)
        statement = self.json("statement", "--month", month, "--rates", "rates.toml", "--jobs")
        costs = {job["name"]: job["amount"] for job in statement["jobs"]}
        self.assertGreater(costs["a/ours"], 0)
        self.assertAlmostEqual(statement["credits"][0]["amount"], -costs["a/ours"], delta=0.01)

    def test_pods_are_placed_or_told_why_not(self):
        cluster = self.cluster
        cluster.add_namespace("a")
        cluster.add_node("n1", 4)
        daemon = self.schedule()
        cluster.add_pod("a", our_pod("first", "3"))
        wait_until(cluster.bound)
        for name in ("g0", "g1"):
            cluster.add_pod("a", our_pod(name, labels=gang_labels("pair", 2)))
        wait_until(lambda: "there was no room" in cluster.why_waits("a", "g1"))
        self.assertEqual(cluster.bound(), {"first": "n1"})
        cluster.delete_pod("a", "first")
        wait_until(lambda: cluster.bound() == {"g0": "n1", "g1": "n1"})
        self.assert_refused(daemon.post(agent("mine")), 400, "only the policy")
        self.assert_refused(daemon.call("PATCH", "/v1/policy", '{"offers": {"chunk": "agent"}}'), 400, "offers.chunk")
        self.assertEqual(daemon.stop(), 0)
        self.assertTrue(self.json("verify")["ok"])
        self.assertIn("--schedule-kubernetes", self.run_program("serve", "--listen", "127.0.0.1:0").stderr)
