"""`serve --follow-kubernetes` beside the real Kueue. KUEUE names a folder with its program, `kueue`, and its source in `src`."""
import json
import os
import subprocess
import sys
import time
import unittest
from pathlib import Path

import yaml

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
from kubernetes_cluster import ClusterTest, free_port
from kubernetes_kubelet import Kubelet
from kueue_objects import GPU, cluster_queue, flavor, local_queue
from support import wait_until

KUEUE = Path(os.environ.get("KUEUE", "/nonexistent"))


def job(name, pods, gpus, seconds):
    resources = {"cpu": "1", GPU: str(gpus)}
    container = {"name": "main", "image": "none", "command": ["secret-command"], "env": [{"name": "KEY", "value": "secret-value"}],
                 "resources": {"requests": resources, "limits": resources}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": {"kueue.x-k8s.io/queue-name": "main"}},
            "spec": {"suspend": True, "parallelism": pods, "completions": pods,
                     "template": {"metadata": {"annotations": {"seconds": str(seconds)}}, "spec": {"restartPolicy": "Never", "containers": [container]}}}}


@unittest.skipUnless((KUEUE / "kueue").exists(), "no Kueue has been built; see docs/architecture.md")
class Kueue(ClusterTest):
    def run(self, result=None):
        """Kueue reads a certificate from a fixed place, so the test has namespaces of its own."""
        if "IS_IN_LAB" not in os.environ and (KUEUE / "kueue").exists():
            inside = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--mount", "--net", "--propagation", "private",
                      "sh", "-c", 'ip link set lo up && "$@"', "-", sys.executable, "-B", "-m", "unittest", self.id()]
            return unittest.FunctionTestCase(lambda: subprocess.run(inside, env=os.environ | {"IS_IN_LAB": "1"}, check=True),
                                             description=self.id()).run(result)
        return super().run(result)

    def start_kueue(self):
        cluster, certificates = self.cluster, self.folder / "certificates"
        cluster.kubectl("create", "--validate=false", "-f", KUEUE / "src/config/components/crd/bases")
        cluster.kubectl("wait", "--for", "condition=established", "crd", "--all")
        cluster.add_namespace("kueue-system")
        certificates.mkdir()
        for ending in ("crt", "key"):
            (certificates / f"tls.{ending}").write_bytes((cluster.folder / f"server.{ending}").read_bytes())
        self.write("kueue.yaml", yaml.safe_dump({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "namespace": "kueue-system",
            "health": {"healthProbeBindAddress": f"127.0.0.1:{free_port()}"}, "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": free_port(), "certDir": str(certificates)}, "leaderElection": {"leaderElect": False},
            "internalCertManagement": {"enable": False}, "featureGates": {"VisibilityOnDemand": False}, "integrations": {"frameworks": ["batch/job"]}}))
        cluster.launch("unshare", "--mount", "sh", "-c", 'mount -t tmpfs etc /etc; mkdir -p /etc/kueue/metrics; ln -s "$0" /etc/kueue/metrics/certs; exec "$@"',
                       certificates, KUEUE / "kueue", config=self.folder / "kueue.yaml", kubeconfig=cluster.admin)
        cluster.launch("kube-controller-manager", kubeconfig=cluster.admin, controllers="job-controller", leader_elect="false", secure_port=0)
        cluster.start_scheduler()

    def apply(self, *objects):
        self.cluster.kubectl("apply", "--validate=false", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def submit(self, space, *words):
        self.cluster.call("POST", f"/apis/batch/v1/namespaces/{space}/jobs", job(*words))
        return time.time()

    def is_running(self, name):
        return any(pod["metadata"]["name"].startswith(name) and pod["status"]["phase"] == "Running" for pod in self.cluster.pods()) or time.sleep(0.1)

    def test_a_wait_an_eviction_and_a_change_of_quota_are_recorded_across_a_restart(self):
        cluster = self.cluster
        for team in ("nlp", "vision"):
            cluster.add_namespace(team)
        for name in ("g1", "g2"):
            cluster.add_node(name, **{GPU: "8"})
        daemon = self.record("--poll-every", "2s")  # before Kueue is installed
        self.start_kueue()
        self.apply(flavor("gpu"), *(each for team in ("nlp", "vision") for each in (cluster_queue(team, {"gpu": 8}), local_queue(team))))
        cluster.kubectl("wait", "--for", "condition=Active", "clusterqueues", "--all", "--timeout=120s")
        wait_until(lambda: "localQueue" in self.output("log") or time.sleep(0.5))
        with Kubelet(cluster) as kubelet:
            self.submit("nlp", "llm", 2, 8, 20)
            wait_until(lambda: self.is_running("llm"))
            queued = self.submit("vision", "train", 1, 8, 6)
            time.sleep(8)
            cluster.kubectl("patch", "clusterqueue", "vision", "--type", "merge", "-p", '{"spec": {"preemption": {"reclaimWithinCohort": "Any"}}}')
            changed = time.time()
            wait_until(lambda: self.is_running("train"))
            started = time.time()
            wait_until(lambda: self.is_running("llm") and not self.is_running("train"))
            daemon.stop()
            self.record()
            cluster.kubectl("wait", "--for", "condition=Complete", "job", "--all", "-A", "--timeout=120s")
            time.sleep(2)
            for team, seconds in kubelet.used(GPU).items():
                self.assertAlmostEqual(self.used(resource="gpus")[team] / seconds, 1, delta=0.02)
        train, llm = (self.json("explain", "--job", name) for name in ("vision/train", "nlp/llm"))
        self.assertAlmostEqual(train["job"]["wait_s"], started - queued, delta=1)
        self.assertAlmostEqual(train["wait"]["borrowed"], changed - queued, delta=2)
        self.assertIn('queue "nlp" had borrowed', train["summary"])
        self.assertEqual([(each["reason"], each["by"], each["count"]) for each in llm["evictions"]], [("InCohortReclamation", "vision/train", 1)])
        self.assertAlmostEqual(llm["evictions"][0]["lost"]["gpus"] / 16, changed - queued, delta=2)
        self.assertEqual(llm["job"]["state"], "SUCCEEDED")
        reclaims = [each["t"] for each in self.logged("policy_changed") if "reclaimWithinCohort" in json.dumps(each)]
        self.assertEqual(len(reclaims), 1)
        self.assertAlmostEqual(reclaims[0], changed, delta=2)
        self.assertNotIn("secret", self.output("log"))
        replayed = self.json("replay", "--set", "kueue.queue.vision.reclaimWithinCohort=Never")
        self.assertEqual([replayed[side]["preemptions"] for side in ("recorded", "baseline", "candidate")], [1, 1, 0])
