"""Kueue's objects as kubectl prints them."""
from kubernetes_objects import START, at

GPU = "nvidia.com/gpu"


def kueue_object(kind, name, version="v1beta2", metadata=None, **fields):
    return {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": {"name": name} | (metadata or {}), **fields}


def flavor(name, **spec):
    return kueue_object("ResourceFlavor", name, spec=spec)


def resource_groups(gpus, limits=None):
    """`gpus` has each flavor's nominal quota. There are always enough cpus."""
    return [{"coveredResources": ["cpu", GPU],
             "flavors": [{"name": name, "resources": [{"name": "cpu", "nominalQuota": 100}, {"name": GPU, "nominalQuota": quota} | (limits or {})]}
                         for name, quota in gpus.items()]}]


def cluster_queue(name, gpus, limits=None, cohort="all", **spec):
    return kueue_object("ClusterQueue", name, spec={"cohortName": cohort, "namespaceSelector": {}, "resourceGroups": resource_groups(gpus, limits)} | spec)


def local_queue(team):
    return kueue_object("LocalQueue", "main", metadata={"namespace": team}, spec={"clusterQueue": team})


def condition(kind, status, seconds, reason="", message=""):
    return {"type": kind, "status": str(status), "lastTransitionTime": at(seconds), "reason": reason or kind, "message": message}


def workload(job, gpus, made=0, pods=1, priority=0, reserved=None, admitted=None, ended=None, on="gpu", conditions=(), pod_spec=None, **status):
    """`job` has the namespace, which is also its ClusterQueue. It is admitted when it gets its quota, unless `admitted` says otherwise."""
    space, name = job.split("/")
    conditions = list(conditions)
    if reserved is not None:
        conditions += [condition("QuotaReserved", True, reserved), condition("Admitted", True, admitted or reserved)]
        status["admission"] = {"clusterQueue": space, "podSetAssignments": [{"name": "main", "count": pods, "flavors": {"cpu": on, GPU: on}}]}
    if ended is not None:
        conditions.append(condition("Finished", True, ended, "Succeeded"))
    template = {"spec": {"containers": [{"name": "main", "command": ["secret"], "resources": {"limits": {"cpu": "1", GPU: gpus}}}]} | (pod_spec or {})}
    metadata = {"namespace": space, "uid": f"uid-w-{name}", "creationTimestamp": at(made), "ownerReferences": [{"kind": "Job", "name": name}]}
    return kueue_object("Workload", f"job-{name}-1f", metadata=metadata, status={"conditions": conditions} | status,
                        spec={"queueName": "main", "priority": priority, "podSets": [{"name": "main", "count": pods, "template": template}]})


def stamped(*changes):
    """A watch of (seconds, object), in which each object is added first and modified then."""
    seen = set()
    for seconds, each in changes:
        key = (each["kind"], each["metadata"]["name"])
        yield {"at": START + seconds, "event": {"type": "MODIFIED" if key in seen else "ADDED", "object": each}}
        seen.add(key)
