"""Random nodes and pods, and Kubernetes's rules for placing them, worked out from the objects alone."""
from collections import Counter

from kubernetes_cluster import node_of, pod_of
from kubernetes_kubelet import amount, request_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
LABELS = {"zone": ["a", "b", "c"], "disk": ["ssd", ""], "age": ["1", "5", "12"]}
TAINTS = [{"key": key, "value": value, "effect": effect} for key, value in (("gpu", "yes"), ("spot", ""))
          for effect in ("NoSchedule", "NoExecute", "PreferNoSchedule")]


def random_node(name, dice):
    labels = {key: dice.choice(values) for key, values in LABELS.items() if dice.random() < 0.8}
    node = node_of(name, dice.choice([2, 4, 8]), labels, dice.sample(TAINTS, dice.choice([0, 0, 1, 2])), pods=str(dice.choice([3, 110])),
                   **dice.choice([{}, {"nvidia.com/gpu": "2"}, {"amd.com/gpu": "2"}]))
    node["spec"]["unschedulable"] = dice.random() < 0.15
    return node


def random_term(dice, nodes):
    if dice.random() < 0.2:
        return {"matchFields": [{"key": "metadata.name", "operator": dice.choice(["In", "NotIn"]), "values": [dice.choice(nodes)]}]}
    expressions = []
    for key in dice.sample(list(LABELS), dice.choice([0, 1, 1, 1, 2])):
        test = dice.choice(["In", "NotIn", "Exists", "DoesNotExist"] + ["Gt", "Lt"] * (key == "age"))
        count = 0 if "Exist" in test else 1 if test in ("Gt", "Lt") else dice.randint(1, 2)
        expressions.append({"key": key, "operator": test, "values": dice.sample(LABELS[key], count)})
    return {"matchExpressions": expressions}


def random_pod(name, dice, nodes):
    gpus = dice.choice([{}] * 8 + [{"nvidia.com/gpu": "1"}, {"amd.com/gpu": "1"}])
    pod = pod_of(name, dice.choice(["100m", "500m", "1", "3"]), round(dice.uniform(0.3, 1.5), 2), requests=gpus,
                 schedulerName=dice.choice(["fairledger", "fairledger", "default-scheduler"]))
    spec = pod["spec"]
    if dice.random() < 0.25:
        key = dice.choice(list(LABELS))
        spec["nodeSelector"] = {key: dice.choice(LABELS[key])}
    if dice.random() < 0.4:
        spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [random_term(dice, nodes) for _ in range(dice.randint(1, 2))]}}}
    spec["tolerations"] = [dice.choice([taint, {"key": taint["key"], "operator": "Exists"}, {"operator": "Exists", "effect": taint["effect"]},
                                        taint | {"value": "other"}]) for taint in dice.sample(TAINTS, dice.randint(0, 3))]
    if dice.random() < 0.2:
        spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80, "protocol": dice.choice(["TCP", "UDP"]),
                                           "hostIP": dice.choice(["", "127.0.0.1", "127.0.0.2"])}]
    if dice.random() < 0.03:
        spec["schedulingGates"] = [{"name": "example.com/never"}]
    return pod


def holds(expression, facts):
    value, values = facts.get(expression["key"]), expression.get("values", [])
    return {"In": lambda: value in values, "NotIn": lambda: value not in values,
            "Exists": lambda: value is not None, "DoesNotExist": lambda: value is None,
            "Gt": lambda: value is not None and int(value) > int(values[0]),
            "Lt": lambda: value is not None and int(value) < int(values[0])}[expression["operator"]]()


def tolerates(toleration, taint):
    return (toleration.get("key", taint["key"]) == taint["key"] and toleration.get("effect", taint["effect"]) == taint["effect"]
            and (toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value")))


def suits(pod, node):
    spec, labels = pod["spec"], node["metadata"].get("labels", {})
    terms = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms")
    facts = labels | {"metadata.name": node["metadata"]["name"]}
    matches = lambda expressions: expressions and all(holds(each, facts) for each in expressions)
    return (not node["spec"].get("unschedulable") and not spec.get("schedulingGates")
            and spec.get("nodeSelector", {}).items() <= labels.items()
            and (terms is None or any(matches(term.get("matchExpressions", []) + term.get("matchFields", [])) for term in terms))
            and all(taint["effect"] == "PreferNoSchedule" or any(tolerates(each, taint) for each in spec["tolerations"])
                    for taint in node["spec"].get("taints", [])))


def has_room(pod, node, beside):
    ports = lambda each: each["spec"]["containers"][0].get("ports", [])
    clash = lambda a, b: a["protocol"] == b["protocol"] and (a.get("hostIP") == b.get("hostIP") or not a.get("hostIP") or not b.get("hostIP"))
    total = sum(map(request_of, [pod, *beside]), Counter())
    return (all(total[name] <= amount(node["status"]["allocatable"].get(name, "0")) for name in request_of(pod))
            and not any(clash(own, port) for own in ports(pod) for other in beside for port in ports(other)))
