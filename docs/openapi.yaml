openapi: 3.0.3
info:
  title: fairledger
  version: "1"
  description: api.md explains it. `x-access` lists who may call an operation.
servers: [{url: "http://127.0.0.1:7420"}]
security: [{token: []}]
paths:
  /v1/events:
    post:
      summary: "Apply events, all or none"
      x-access: [operator, framework]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once, and gets the first reply", schema: {type: string}}
      requestBody: {description: "JSON Lines, as in events.md. The daemon sets `t`", content: {application/x-ndjson: {}}}
      responses: {"200": {$ref: "#/components/responses/Receipt"}, default: {$ref: "#/components/responses/Error"}}
  /v1/offers:
    get:
      summary: "A framework's open offers"
      x-access: [operator, framework]
      parameters:
        - {name: framework, in: query, description: "The token's own, if left out", schema: {type: string}}
        - {name: wait_s, in: query, description: "Wait up to this long for one; at most 300", schema: {type: number}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/policy:
    get:
      summary: "The policy"
      x-access: [operator, reader]
      responses: {"200": {$ref: "#/components/responses/Policy"}, default: {$ref: "#/components/responses/Error"}}
    patch:
      summary: "Change the policy, under the token's name"
      x-access: [operator]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once, and gets the first reply", schema: {type: string}}
        - {name: reason, in: query, description: "Journaled with the change", schema: {type: string}}
      requestBody: {description: "A merge patch, by RFC 7386", content: {application/merge-patch+json: {}}}
      responses: {"200": {$ref: "#/components/responses/Receipt"}, default: {$ref: "#/components/responses/Error"}}
  /v1/import:
    post:
      summary: "As `import`, for a daemon over observed history"
      x-access: [operator]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/set"
        - $ref: "#/components/parameters/agent_count"
        - $ref: "#/components/parameters/agent_resources"
        - {name: input_format, in: query, description: "native, swf, sacct, csv, mesos, sacct-json, slurm-site or kubernetes", schema: {type: string}}
        - {name: cluster, in: query, description: "Slurm: of several clusters, read this one", schema: {type: string}}
        - {name: partition, in: query, description: "sacct: keep only this partition", schema: {type: string}}
        - {name: header, in: query, description: "The columns of a file that has no header", schema: {type: string}}
        - {name: column, in: query, description: "CSV: OURS=THEIRS", schema: {type: array, items: {type: string}}}
        - {name: scale, in: query, description: "CSV: COLUMN=FACTOR", schema: {type: array, items: {type: string}}}
        - {name: role_from, in: query, description: "Kubernetes: what gives a pod its role", schema: {type: string}}
        - {name: user_from, in: query, description: "Kubernetes and Mesos: who pays", schema: {type: string}}
        - {name: skip_bad_rows, in: query, description: "Go on past bad rows", schema: {type: boolean}}
        - {name: amend, in: query, description: "Let a new row of a finished job count", schema: {type: boolean}}
        - {name: void, in: query, description: "Undo this import", schema: {type: integer}}
        - {name: since, in: query, description: "When the policy and cluster begin to hold", schema: {type: string}}
      requestBody: {description: "The file: plain, gzip or zstd", content: {application/octet-stream: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/usage:
    get:
      summary: "As `usage`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/resources"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/user"
        - $ref: "#/components/parameters/series"
        - {name: by, in: query, description: "Any of user, role, framework, partition, qos, gpu_type, state, wckey, node and job, with commas", schema: {type: string}}
        - {name: partition, in: query, description: "Only the jobs of this partition", schema: {type: string}}
        - {name: qos, in: query, description: "Only the jobs of this QOS", schema: {type: string}}
        - {name: every, in: query, description: "hour, day, week, month or quarter", schema: {type: string}}
        - {name: depth, in: query, description: "Roll roles up to this depth", schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/efficiency:
    get:
      summary: "As `efficiency`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/user"
        - {name: partition, in: query, description: "Only the jobs of this partition", schema: {type: string}}
        - {name: qos, in: query, description: "Only the jobs of this QOS", schema: {type: string}}
        - {name: by, in: query, description: "As for usage", schema: {type: string}}
        - {name: every, in: query, description: "hour, day, week, month or quarter", schema: {type: string}}
        - {name: depth, in: query, description: "Roll roles up to this depth", schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/jobs:
    get:
      summary: "As `jobs`; its format may also be jsonl"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/user"
        - {name: partition, in: query, description: "Only the jobs of this partition", schema: {type: string}}
        - {name: qos, in: query, description: "Only the jobs of this QOS", schema: {type: string}}
        - {name: state, in: query, description: "Only those in one of these states, with commas", schema: {type: string}}
        - {name: node, in: query, description: "Only those that ran on one of these nodes", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/statement:
    get:
      summary: "As `statement`, with the daemon's rates"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/month"
        - $ref: "#/components/parameters/quarter"
        - $ref: "#/components/parameters/year"
        - $ref: "#/components/parameters/role"
        - {name: jobs, in: query, description: "List the jobs behind the lines", schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/budget:
    get:
      summary: "As `budget`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/role"
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/report:
    get:
      summary: "As `report`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/month"
        - $ref: "#/components/parameters/quarter"
        - $ref: "#/components/parameters/year"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/close:
    post:
      summary: "As `close`, with the daemon's rates"
      x-access: [operator]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once", schema: {type: string}}
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/month"
        - {name: force, in: query, description: "Go on in spite of what the checks find", schema: {type: boolean}}
        - {name: correct, in: query, description: "Price a closed month again", schema: {type: boolean}}
        - {name: reason, in: query, description: "Of a correction", schema: {type: string}}
        - $ref: "#/components/parameters/dry_run"
      requestBody: {description: "The same parameters, as an object or a form", content: {application/json: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/credit:
    post:
      summary: "As `credit`, under the token's name"
      x-access: [operator]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once", schema: {type: string}}
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/month"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: job, in: query, description: "A job or an array, in place of a role and an amount", schema: {type: string}}
        - {name: state, in: query, description: "Or the runs that ended so between from and to", schema: {type: string}}
        - {name: node, in: query, description: "And on one of these nodes", schema: {type: string}}
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/again"
        - $ref: "#/components/parameters/force"
        - {name: amount, in: query, description: "In whole cents, as in 120.50", schema: {type: number}}
        - {name: reason, in: query, description: "Printed on the statement", schema: {type: string}}
      requestBody: {description: "The same parameters, as an object or a form", content: {application/json: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/grant:
    post:
      summary: "As `grant`, under the token's name"
      x-access: [operator]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once", schema: {type: string}}
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: amount, in: query, description: "Money, or hours", schema: {type: number}}
        - {name: unit, in: query, description: "A currency, or a resource", schema: {type: string}}
        - {name: reason, in: query, description: "Journaled with the grant", schema: {type: string}}
        - {name: name, in: query, description: "What the budget calls it", schema: {type: string}}
        - {name: every, in: query, description: "month, quarter or year", schema: {type: string}}
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/again"
        - $ref: "#/components/parameters/force"
      requestBody: {description: "The same parameters, as an object or a form", content: {application/json: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/charge:
    post:
      summary: "As `charge`, under the token's name"
      x-access: [operator]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once", schema: {type: string}}
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/month"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/again"
        - $ref: "#/components/parameters/force"
        - {name: amount, in: query, description: "In whole cents, as in 120.50", schema: {type: number}}
        - {name: reason, in: query, description: "Printed on the statement", schema: {type: string}}
      requestBody: {description: "The same parameters, as an object or a form", content: {application/json: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/void:
    post:
      summary: "As `void`, under the token's name"
      x-access: [operator]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat applies once", schema: {type: string}}
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/dry_run"
        - {name: entry, in: query, description: "The number of a credit, a charge or a grant", schema: {type: integer}}
        - {name: reason, in: query, description: "Why it is reversed", schema: {type: string}}
      requestBody: {description: "The same parameters, as an object or a form", content: {application/json: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/audit:
    get:
      summary: "As `audit`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/resources"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/set"
        - $ref: "#/components/parameters/assume"
        - $ref: "#/components/parameters/agent_count"
        - $ref: "#/components/parameters/agent_resources"
        - {name: by, in: query, description: "role, user or framework", schema: {type: string}}
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/user"
        - {name: partition, in: query, description: "Only the findings in this partition", schema: {type: string}}
        - {name: below, in: query, description: "A tenant starves below this part of its entitlement", schema: {type: string}}
        - {name: exact, in: query, description: "Work out shares at every event", schema: {type: boolean}}
        - {name: for, in: query, description: "If that lasts this long", schema: {type: string}}
        - {name: top, in: query, description: "How many findings to give", schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/explain:
    get:
      summary: "As `explain`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/resources"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/user"
        - {name: job, in: query, description: "A job", schema: {type: string}}
        - {name: at, in: query, description: "One moment, in place of a period", schema: {type: string}}
        - {name: cycle, in: query, description: "A cycle", schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/log:
    get:
      summary: "As `log`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses: {"200": {$ref: "#/components/responses/Lines"}, default: {$ref: "#/components/responses/Error"}}
  /v1/status:
    get:
      summary: "As `status`"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/resources"
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /v1/replay:
    post:
      summary: "As `replay`"
      x-access: [operator, reader]
      parameters: &replay
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/user"
        - {name: right_size, in: query, description: "Shrink these requests to what was used: time, mem, cpus", schema: {type: string}}
        - {name: margin, in: query, description: "With right_size, such as 20%", schema: {type: string}}
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/as_of"
        - $ref: "#/components/parameters/resources"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/set"
        - $ref: "#/components/parameters/assume"
        - $ref: "#/components/parameters/agent_count"
        - $ref: "#/components/parameters/agent_resources"
        - {name: noise, in: query, description: "Repeat both sides this often", schema: {type: integer}}
        - {name: add_nodes, in: query, description: "N:NODE, for N more like it", schema: {type: array, items: {type: string}}}
        - {name: remove_nodes, in: query, description: "Without these nodes", schema: {type: array, items: {type: string}}}
        - {name: route, in: query, description: "Send jobs to another partition, as in time_limit<=2h:short", schema: {type: array, items: {type: string}}}
        - {name: demand, in: query, description: "This many of the jobs, as in 130% or physics=130%", schema: {type: array, items: {type: string}}}
        - {name: shadow, in: query, description: "Only compare each recorded cycle", schema: {type: boolean}}
        - {name: keep_unexplained, in: query, description: "Keep the waiting that the record does not explain", schema: {type: boolean}}
        - {name: exact, in: query, description: "Work out shares at every event", schema: {type: boolean}}
        - {name: user_shortfall, in: query, description: "Give each user's shortfall also beyond 50,000 jobs", schema: {type: boolean}}
        - {name: split_gangs, in: query, description: "Let the tasks of a gang start one by one", schema: {type: boolean}}
      requestBody: {description: "The same parameters, as an object or a form", content: {application/json: {}}}
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
    get:
      summary: "The same; with as_of, the last few results are kept"
      x-access: [operator, reader]
      parameters: *replay
      responses: {"200": {$ref: "#/components/responses/Result"}, default: {$ref: "#/components/responses/Error"}}
  /metrics:
    get:
      summary: "Metrics for Prometheus"
      x-access: [operator, reader]
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /healthz:
    get:
      summary: "Health: 503 while the allocator is stuck, or the recorder is behind"
      x-access: [anyone]
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /livez:
    get:
      summary: "Liveness: 503 while the allocator is stuck"
      x-access: [anyone]
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /:
    get:
      summary: "The console"
      x-access: [operator, reader]
      parameters:
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/month"
        - $ref: "#/components/parameters/set"
        - {name: by, in: query, description: "What its reports go by", schema: {type: string}}
        - {name: kind, in: query, description: "What the search is for: job, user or role", schema: {type: string}}
        - {name: subject, in: query, description: "The name in the search", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Page"}, default: {$ref: "#/components/responses/Error"}}
  /sign-in:
    post:
      summary: "Begin a console's session"
      x-access: [anyone]
      security: []
      requestBody: {description: "token=SECRET, and next=PAGE to go on to", content: {application/x-www-form-urlencoded: {}}}
      responses: {"303": {$ref: "#/components/responses/Console"}, default: {$ref: "#/components/responses/Error"}}
  /sign-out:
    post:
      summary: "End it"
      x-access: [anyone]
      security: []
      responses: {"303": {$ref: "#/components/responses/Console"}, default: {$ref: "#/components/responses/Error"}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    format: {name: format, in: query, description: "json, csv, table, or for reports html", schema: {type: string}}
    tz: {name: tz, in: query, description: "The zone of times that have no offset, and of the result", schema: {type: string}}
    as_of: {name: as_of, in: query, description: "Read the ledger as it was at this size", schema: {type: integer}}
    from: {name: from, in: query, description: "Start of the period", schema: {type: string}}
    to: {name: to, in: query, description: "End of the period, which is not part of it", schema: {type: string}}
    resources: {name: resources, in: query, description: "The resources to show, with commas", schema: {type: string}}
    series: {name: series, in: query, description: "Add the series that the page draws", schema: {type: boolean}}
    set: {name: set, in: query, description: "KEY=VALUE of the policy", schema: {type: array, items: {type: string}}}
    assume: {name: assume, in: query, description: "FRAMEWORK=backlogged, greedy or satisfied", schema: {type: array, items: {type: string}}}
    agent_count: {name: agent_count, in: query, description: "Another cluster, of this many agents", schema: {type: integer}}
    agent_resources: {name: agent_resources, in: query, description: "What each of those agents has", schema: {type: string}}
    month: {name: month, in: query, description: "Such as 2026-10", schema: {type: string}}
    quarter: {name: quarter, in: query, description: "Such as 2026-Q4", schema: {type: string}}
    year: {name: year, in: query, description: "Such as 2026", schema: {type: integer}}
    force: {name: force, in: query, description: "Take a role or a resource that the record does not have yet", schema: {type: boolean}}
    dry_run: {name: dry-run, in: query, description: "Check it, and journal nothing", schema: {type: boolean}}
    again: {name: again, in: query, description: "Although the same entry was made within a day", schema: {type: boolean}}
    role: {name: role, in: query, description: "A role", schema: {type: string}}
    user: {name: user, in: query, description: "A user", schema: {type: string}}
  responses:
    Receipt:
      description: The events are on disk.
      content:
        application/json:
          schema:
            type: object
            properties:
              events: {type: integer}
              size: {type: integer, description: "Of the ledger, with these events"}
              time: {type: string, format: date-time}
              lost: {type: array, items: {type: integer}, description: The lines whose answers came after a competitor's}
    Result:
      description: The command's result. results.md lists its keys.
      content: {application/json: {}, text/csv: {}, text/plain: {}, text/html: {}}
    Lines: {description: "JSON Lines, as in events.md.", content: {application/x-ndjson: {}}}
    Policy: {description: "The keys that are set, as in policy.md.", content: {application/json: {}}}
    Text: {description: Text., content: {text/plain: {}}}
    Page: {description: A page., content: {text/html: {}}}
    Console: {description: "Sets the session's cookie, and leads to the console."}
    Error:
      description: 400 bad input, 401 no known token, 403 too little access, 413, 429 or 431 past a limit, 503 stopping.
      content: {application/json: {schema: {type: object, properties: {error: {type: string}}}}}
