"""What one careless client can do to a daemon. The tests and a benchmark share these."""
import resource
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import event, lines_of

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def with_few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def idle_connections(daemon, count, first_bytes=b""):
    connections = [socket.create_connection(daemon.address, 60) for _ in range(count)]
    send_to_all(connections, first_bytes)
    return connections


def slow_sign_ins(daemon, count):
    return idle_connections(daemon, count, b"POST /sign-in HTTP/1.1\r\nContent-Length: 4000\r\n\r\nt")


def send_to_all(connections, data):
    """Returns how many took it."""
    taken = 0
    for connection in connections:
        try:
            connection.sendall(data)
            taken += 1
        except OSError:
            pass
    return taken


def tiny_tasks(name, role, job="tiny"):
    return event("job_submitted", job=job, framework=name, role=role, resources="mem:0.001", tasks=10**9)


def refused_midway(name):
    return event("revive", framework=name), event("job_cancelled", job="long-over")


def large_batches(daemon, name, count=30):
    """Returns their statuses. Each is refused at its last line, so the ledger stays small."""
    line, last = (lines_of([each]) for each in refused_midway(name))
    body = (line * (((16 << 20) - len(last)) // len(line)) + last).encode()
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: daemon.call("POST", "/v1/events", body, name).status, range(count)))


def many_subscriptions(daemon, name):
    """A process that prints how many were let in."""
    return subprocess.Popen(**daemon.rpc_command("flood", name, who=name), stdout=subprocess.PIPE)
