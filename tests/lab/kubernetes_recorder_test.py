"""`serve --follow-kubernetes` against a real control plane. `./dev lab` runs it, as root."""
import base64
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
from kubernetes_cluster import MANIFESTS, ClusterTest, pod_of
from kubernetes_kubelet import Kubelet
from support import PROGRAM, wait_until

TEAMS = ("alpha", "beta")


class Recording(ClusterTest):
    def setUp(self):
        super().setUp()
        for team in TEAMS:
            self.cluster.add_namespace(team)
        for number in range(3):
            self.cluster.add_node(f"n{number}", 16, **{"nvidia.com/gpu": "4"})

    def gaps(self):
        return self.logged("gap")

    def test_a_busy_minute_is_within_a_percent_of_the_truth(self):
        cluster, dice = self.cluster, random.Random(1)
        cluster.start_scheduler()
        daemon = self.record("--poll-every", "5s")
        with Kubelet(cluster) as kubelet:
            for name in ("resized", "deleted", "forced"):
                cluster.add_pod("alpha", pod_of(name, "2"))
            for number in range(60):
                gpus = {"nvidia.com/gpu": "1"} if number % 3 == 0 else {}
                cluster.add_pod(dice.choice(TEAMS), pod_of(f"p{number}", str(dice.randint(1, 4)), dice.uniform(4, 14), requests=gpus))
                time.sleep(0.3)
            cluster.call("PATCH", "/api/v1/namespaces/alpha/pods/resized/resize",
                         {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "500m"}}}]}})
            cluster.delete_pod("alpha", "deleted", grace=30)
            cluster.delete_pod("alpha", "forced")
            wait_until(lambda: sum(pod["status"]["phase"] != "Succeeded" for pod in cluster.pods()) == 1 or time.sleep(0.5))
            until = time.time()
            for ours, theirs, unit in (("cpus", "cpu", 1), ("mem", "memory", 2**20), ("gpus", "nvidia.com/gpu", 1)):
                used, truth = self.used("--to", until, resource=ours), kubelet.used(theirs, until=until)
                for team in TEAMS:
                    print(f"{team} {ours}: {100 * (used[team] * unit / truth[team] - 1):+.2f}%", file=sys.stderr)
                    self.assertAlmostEqual(used[team] * unit / truth[team], 1, delta=0.01)
        self.assertEqual(self.gaps(), [], daemon.log.read_text())
        self.assertEqual(self.json("info")["jobs"], 63)

    def test_after_a_bounce_and_a_kill_nothing_counts_twice_and_the_gaps_are_stated(self):
        cluster = self.cluster
        daemon = self.record()
        with Kubelet(cluster) as kubelet:
            for name, seconds in (("stays", None), ("ends-unseen", 7), ("goes-unseen", None), ("goes-in-bounce", None)):
                cluster.add_pod("alpha", pod_of(name, "2", seconds, nodeName="n0"))
            time.sleep(4)
            self.used()
            daemon.stop(signal.SIGKILL)
            killed = time.time()
            cluster.add_pod("beta", pod_of("never-seen", nodeName="n1"))
            cluster.add_pod("beta", pod_of("begins-unseen", nodeName="n1"))
            time.sleep(4)
            cluster.delete_pod("beta", "never-seen")
            cluster.delete_pod("alpha", "goes-unseen")
            cluster.call("DELETE", "/api/v1/nodes/n2")
            daemon = self.record()
            time.sleep(2)
            daemon.process.send_signal(signal.SIGSTOP)
            stopped = time.time()
            cluster.kill("kube-apiserver")
            cluster.start_api()
            cluster.delete_pod("alpha", "goes-in-bounce")
            cluster.kill("kube-apiserver")
            cluster.start_api()
            resumed = time.time()
            daemon.process.send_signal(signal.SIGCONT)
            wait_until(lambda: len(self.gaps()) == 2)
            time.sleep(2)
            until = time.time()
            names = {job["job"]: job["name"] for job in self.logged("job_observed")}
            used = {names[uid]: cpus for uid, cpus in self.used("--to", until, by="job").items()}
            truth = kubelet.used("cpu", until=until)
        first, second = self.gaps()
        self.assertTrue(killed - 1 < first["t"] <= killed and killed + 4 < first["until"] < stopped, first)
        self.assertTrue(stopped - 1 < second["t"] <= stopped and resumed < second["until"], second)
        self.assertEqual(set(used), {"alpha/stays", "alpha/ends-unseen", "alpha/goes-unseen", "alpha/goes-in-bounce", "beta/begins-unseen"})
        self.assertAlmostEqual(used["alpha/ends-unseen"], 14, delta=2.2)
        self.assertAlmostEqual(used["alpha/goes-unseen"], 8, delta=1)
        missed = truth["alpha"] - sum(cpus for job, cpus in used.items() if job.startswith("alpha"))
        self.assertTrue(0 < missed < 2 * sum(gap["until"] - gap["t"] for gap in (first, second)), missed)
        notes = " ".join(self.json("usage")["notes"])
        self.assertEqual((notes.count("There is a gap"), notes.count("count only until they were last seen")), (2, 1))
        self.assertEqual((self.json("info")["agents"], [each["agent"] for each in self.logged("agent_removed")]), (2, ["n2"]))
        self.assertTrue(self.json("verify")["ok"])

    def test_a_silent_watch_is_noticed_and_resumed_without_a_gap(self):
        daemon = self.record("--poll-every", "1s")
        server = self.cluster.processes["kube-apiserver"]
        server.send_signal(signal.SIGSTOP)
        wait_until(lambda: "fallen silent" in daemon.log.read_text())
        self.assertIn("fairledger_kubernetes_connected 0", wait_until(lambda: (text := daemon.get("/metrics").text).count("connected 0") and text))
        server.send_signal(signal.SIGCONT)
        self.cluster.add_pod("alpha", pod_of("later"))
        wait_until(lambda: self.logged("job_observed"))
        self.assertEqual(self.gaps(), [])

    def test_a_long_list_comes_in_pages(self):
        for number in range(1100):
            self.cluster.add_pod("alpha", pod_of(f"p{number}"))
        self.record().stop()
        self.assertEqual(self.json("info")["jobs"], 1100)
        self.record().stop()
        self.assertEqual(len(self.logged("job_observed")), 1100)

    def test_another_clusters_server_is_refused(self):
        self.record().stop()
        done = self.run_program("serve", "--listen", "127.0.0.1:0", "--follow-kubernetes", "--kubeconfig", self.new_cluster("other").admin)
        self.assertEqual(done.returncode, 2)
        self.assertIn("another cluster", done.stderr)

    def test_each_form_of_credentials_works(self):
        cluster = self.cluster
        token, folder = cluster.install("recorder"), cluster.folder
        (folder / "token").write_text(token + "\n")
        cluster.make_certificate("reader")
        cluster.kubectl("create", "clusterrolebinding", "reader", "--clusterrole", "fairledger-recorder", "--user", "reader")
        certificate, key = (folder / "reader.crt").read_text(), (folder / "reader.key").read_text()
        encoded = lambda text: base64.b64encode(text.encode()).decode()
        self.write("cluster/plugin", '#!/bin/sh\ncase "$KUBERNETES_EXEC_INFO" in *ExecCredential*) echo "$STATUS" | sed "s/.*/{\\"status\\": &}/";; esac\n', 0o700)
        plugin = lambda **status: {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin",
                                            "env": [{"name": "STATUS", "value": json.dumps(status).replace("\\", "\\\\")}]}}
        forms = {
            "token": cluster.kubeconfig("token", {"token": token}),
            "token-file": cluster.kubeconfig("token-file", {"tokenFile": "token"}),
            "certificate": cluster.kubeconfig("certificate", {"client-certificate": "reader.crt", "client-key": "reader.key"}),
            "data": cluster.kubeconfig("data", {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)},
                                       **{"certificate-authority": None, "certificate-authority-data": encoded((folder / "ca.crt").read_text())}),
            "exec-token": cluster.kubeconfig("exec-token", plugin(token=token, expirationTimestamp="2099-01-01T00:00:00Z")),
            "exec-certificate": cluster.kubeconfig("exec-certificate", plugin(clientCertificateData=certificate, clientKeyData=key)),
            "server-name": cluster.kubeconfig("server-name", {"token": token}, **{"tls-server-name": "api.test"})}
        for name, kubeconfig in forms.items():
            with self.subTest(name):
                daemon = self.record(kubeconfig=kubeconfig, ledger=name)
                self.assertEqual(daemon.stop(), 0)
                self.assertEqual(self.json("info", "--ledger", name)["agents"], 3)
                self.assertNotIn(token, daemon.log.read_text())
        by_variable = os.environ | {"KUBECONFIG": f"{folder}/missing:{forms['token']}"}
        self.assertEqual(self.serve_until("connected", "--follow-kubernetes", "--context", "lab", env=by_variable).stop(), 0)

    def test_a_token_that_is_withdrawn_is_read_again(self):
        cluster = self.cluster
        self.write("cluster/token", cluster.install("recorder"))
        daemon = self.record("--poll-every", "1s", kubeconfig=cluster.kubeconfig("rotating", {"tokenFile": "token"}))
        cluster.kubectl("delete", "serviceaccount", "recorder", "-n", "fairledger")
        wait_until(lambda: "401" in daemon.log.read_text())
        self.write("cluster/token", cluster.install("recorder"))
        cluster.add_pod("alpha", pod_of("later"))
        wait_until(lambda: self.logged("job_observed"))

    def test_each_manifest_is_admitted_and_its_command_works_as_in_a_pod(self):
        cluster = self.cluster
        for name, metric in (("recorder", "connected"), ("scheduler", "leader")):
            account = self.folder / name / "run/secrets/kubernetes.io/serviceaccount"
            account.mkdir(parents=True)
            (account / "token").write_text(cluster.install(name))
            (account / "ca.crt").write_text((cluster.folder / "ca.crt").read_text())
            spec = list(yaml.safe_load_all((MANIFESTS / f"{name}.yaml").read_text()))[-1]["spec"]["template"]["spec"]
            claim = {"name": "ledger", "persistentVolumeClaim": {"claimName": "ledger"}}
            cluster.call("POST", "/api/v1/namespaces/fairledger/pods?dryRun=All", {"metadata": {"name": name}, "spec": spec | {"volumes": [*spec["volumes"], claim]}})
            container = spec["containers"][0]
            words = [word.replace("/data", name).replace("0.0.0.0:7420", "127.0.0.1:0") for word in container["args"]]
            in_pod = {"PATH": os.environ["PATH"], "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port)}
            daemon = self.start(args=["unshare", "-m", "sh", "-c", f'mount --bind {name}/run /var/run && exec "$@"', "-", PROGRAM, *words],
                                cwd=self.folder, env=in_pod, stderr=subprocess.DEVNULL)
            facts = self.folder / name / "ledger/fairledger.daemon"
            url = wait_until(lambda: facts.exists() and facts.read_text().partition("url ")[2].partition("\n")[0])
            operator = (self.folder / name / "ledger/operator.token").read_text().strip()
            fetch = lambda path, *flags: subprocess.run(["curl", "-sf", *flags, url + path], capture_output=True, text=True, check=True).stdout
            wait_until(lambda: f"kubernetes_{metric} 1" in fetch("/metrics", "-H", f"Authorization: Bearer {operator}"))
            fetch(container["livenessProbe"]["httpGet"]["path"])
            daemon.terminate()
            self.assertEqual(daemon.wait(), 0)

    def test_what_is_wrong_with_the_credentials_is_named(self):
        cluster = self.cluster
        token = cluster.install("recorder")
        cluster.make_certificate("stranger", signed=False)
        cases = {
            "does not accept the credentials (401": cluster.kubeconfig("a", {"token": "wrong"}),
            'cannot list resourcequotas: a right is missing (403)': cluster.kubeconfig("b", {"token": cluster.install("scheduler")}),
            "certificate is not trusted": cluster.kubeconfig("c", {"token": token}, **{"certificate-authority": "stranger.crt"}),
            "other.test": cluster.kubeconfig("d", {"token": token}, **{"tls-server-name": "other.test"}),
            "the client's certificate is wrong": cluster.kubeconfig("e", {"client-certificate": "stranger.crt", "client-key": "stranger.key"}),
            "always checked": cluster.kubeconfig("f", {"token": token}, **{"insecure-skip-tls-verify": True}),
            'the exec plugin "false": it ended with status 1': cluster.kubeconfig("g", {"exec": {"command": "false"}}),
            "must be https": cluster.kubeconfig("h", {"token": token}, server="http://cluster.invalid")}
        for words, kubeconfig in cases.items():
            with self.subTest(words):
                done = self.run_program("serve", "--listen", "127.0.0.1:0", "--follow-kubernetes", "--kubeconfig", kubeconfig)
                self.assertEqual(done.returncode, 2, done.stderr)
                self.assertIn(words, done.stderr)
                self.assertNotIn(token, done.stderr)
