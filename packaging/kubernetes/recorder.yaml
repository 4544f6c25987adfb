# Records the cluster that it runs in. docs/import/kubernetes.md says how to use it.
apiVersion: v1
kind: Namespace
metadata:
  name: fairledger
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: recorder, namespace: fairledger}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fairledger-recorder}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, clusterqueues, localqueues, cohorts, resourceflavors, workloadpriorityclasses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fairledger-recorder}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairledger-recorder}
subjects: [{kind: ServiceAccount, name: recorder, namespace: fairledger}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: recorder, namespace: fairledger}
spec:
  replicas: 1
  selector:
    matchLabels: {app: fairledger-recorder}
  template:
    metadata:
      labels: {app: fairledger-recorder}
    spec:
      serviceAccountName: recorder
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch  # or each start would open the operator's token to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fairledger
          image: fairledger:latest  # built from packaging/Containerfile; put your registry in front
          # The probes need the pod's address. Add --tls-cert and --tls-key before tokens cross the network.
          args: [serve, --follow-kubernetes, --ledger, /data/ledger, --listen, "0.0.0.0:7420", --allow-plain-http]
          ports: [{name: http, containerPort: 7420}]
          resources:
            requests: {cpu: 100m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe: {httpGet: {path: /livez, port: http}, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 5}
          volumeMounts:
            - {name: ledger, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes: [{name: tmp, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: ledger}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
