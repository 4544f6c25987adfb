"""Plays the kubelet of every node, and so knows the truth of who held what."""
import http.client
import json
import threading
import time
from collections import Counter, defaultdict
from datetime import datetime, timezone
from fractions import Fraction

from kubernetes_cluster import Refused

UNITS = {"m": Fraction(1, 1000), "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "": 1}


def amount(text):
    digits = text.rstrip("mKMGi")
    return Fraction(digits) * UNITS[text[len(digits):]]


def request_of(pod):
    """Of a pod without init containers."""
    total = Counter(pods=1)
    for container in pod["spec"]["containers"]:
        total.update({name: amount(text) for name, text in container["resources"].get("requests", {}).items()})
    return total


def is_over(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def stamp():
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


class Kubelet:
    """It refuses a pod that its node has no room for, and one with the label `refuse`."""

    def __init__(self, cluster):
        self.cluster, self.pods, self.is_stopping, self.lock = cluster, {}, False, threading.Lock()
        self.holdings = defaultdict(list)  # by uid: [namespace, request, from, until]
        self.changes = []  # each version of each pod, in the server's order, with None for the pod once it is gone
        self.started, self.written, self.sizes = {}, {}, {}
        self.threads = [threading.Thread(target=work) for work in (self.watch, self.act)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.is_stopping = True
        for thread in self.threads:
            thread.join()

    def used(self, resource, since=0, until=None):
        total = Counter()
        with self.lock:
            for space, request, start, end in (each for spans in self.holdings.values() for each in spans):
                total[space] += float(request[resource]) * max(0, min(end or time.time(), until or time.time()) - max(start, since))
        return total

    def see(self, uid, pod):
        with self.lock:
            self.changes.append((uid, pod))
            holds = pod and "nodeName" in pod["spec"] and not is_over(pod)
            spans, request = self.holdings[uid], request_of(pod) if holds else None
            if spans and spans[-1][3] is None and spans[-1][1] != request:
                spans[-1][3] = time.time()
            if holds and (not spans or spans[-1][3]):
                spans.append([pod["metadata"]["namespace"], request, time.time(), None])
            self.pods.pop(uid, None)
            if holds or pod and "deletionTimestamp" in pod["metadata"]:
                self.pods[uid] = pod

    def watch(self):
        version = None
        while not self.is_stopping:
            connection = self.cluster.connect(timeout=10)
            try:
                if not version:
                    listed = self.cluster.call("GET", "/api/v1/pods")
                    for uid, pod in (dict.fromkeys(self.pods) | {pod["metadata"]["uid"]: pod for pod in listed["items"]}).items():
                        self.see(uid, pod)
                    version = listed["metadata"]["resourceVersion"]
                connection.request("GET", f"/api/v1/pods?watch=1&timeoutSeconds=2&resourceVersion={version}",
                                   headers={"Authorization": f"Bearer {self.cluster.token}"})
                for event in map(json.loads, connection.getresponse()):
                    pod = event.get("object", {})
                    if not (version := pod.get("metadata", {}).get("resourceVersion")):
                        break
                    self.see(pod["metadata"]["uid"], None if event["type"] == "DELETED" else pod)
            except (OSError, ValueError, Refused, http.client.HTTPException):
                time.sleep(0.1)
            finally:
                connection.close()

    def act(self):
        while not self.is_stopping:
            time.sleep(0.01)
            with self.lock:
                pods = dict(self.pods)
            for uid, pod in pods.items():
                try:
                    self.advance(uid, pod, pods)
                except (OSError, Refused):
                    time.sleep(0.01)

    def has_room(self, pod, pods):
        node = pod["spec"]["nodeName"]
        if node not in self.sizes:
            self.sizes[node] = self.cluster.call("GET", f"/api/v1/nodes/{node}")["status"]["allocatable"]
        running = (request_of(other) for uid, other in pods.items() if other["spec"].get("nodeName") == node and self.written.get(uid, ("",))[0] == "Running")
        return all(count <= amount(self.sizes[node].get(name, "0")) for name, count in sum(running, request_of(pod)).items())

    def advance(self, uid, pod, pods):
        metadata, requests = pod["metadata"], pod["spec"]["containers"][0]["resources"].get("requests", {})
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        phase = self.written.get(uid, ("Pending",))[0]
        if phase in ("Succeeded", "Failed"):
            if "deletionTimestamp" in metadata:
                self.cluster.call("DELETE", path + "?gracePeriodSeconds=0")
            return
        if phase == "Pending" and ("refuse" in metadata.get("labels", {}) or not self.has_room(pod, pods)):
            status = {"phase": "Failed", "reason": "OutOfcpu"}
        else:
            age = time.time() - self.started.setdefault(uid, time.time())
            ends = "deletionTimestamp" in metadata or age >= float(metadata.get("annotations", {}).get("seconds", "inf"))
            if not ends and self.written.get(uid) == ("Running", requests):
                return
            state = {"terminated": {"exitCode": 0, "finishedAt": stamp()}} if ends else {"running": {"startedAt": stamp()}}
            status = {"phase": "Succeeded" if ends else "Running", "containerStatuses": [
                {"name": "main", "image": "none", "imageID": "", "ready": not ends, "restartCount": 0, "state": state,
                 "allocatedResources": requests, "resources": {"requests": requests}}]}
        self.cluster.call("PATCH", path + "/status", {"status": status})
        self.written[uid] = (status["phase"], requests)
