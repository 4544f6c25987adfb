#!/usr/bin/env bash
# One round with curl: add an agent and a framework, wait for an offer, run a task, and read the usage.
#
#   fairledger serve --ledger cluster &
#   examples/round.sh cluster/operator.token [http://127.0.0.1:7420]
set -euo pipefail
token_file=${1:?usage: round.sh TOKEN_FILE [URL]}
url=${2:-http://127.0.0.1:7420}

# The header comes from a pipe, so that no other user sees the secret among the arguments.
call() {
  curl --silent --show-error --fail-with-body --header @<(printf 'Authorization: Bearer %s' "$(<"$token_file")") "${@:2}" "$url$1"
}

call /v1/events --data-binary @- <<'END'
{"type": "agent_added", "agent": "round-1", "resources": "cpus:8;mem:32GB"}
{"type": "framework_added", "framework": "round", "roles": ["eng"]}
END

call '/v1/offers?framework=round&wait_s=30'

# With the key, this can be sent again after a lost reply, and still applies once.
call /v1/events --header 'Idempotency-Key: launch-round-task' --data-binary @- <<'END'
{"type": "accept", "framework": "round", "role": "eng", "agent": "round-1", "tasks": [{"task": "round-task", "resources": "cpus:2;mem:4GB"}]}
END

sleep 1
call /v1/events --data-binary '{"type": "task_ended", "task": "round-task"}'
call '/v1/usage?by=role&format=table'
