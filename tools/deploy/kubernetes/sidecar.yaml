# pgbpf beside one application. A filter in BPF keeps it to the pod's PID namespace. That is a
# filter, not isolation: these capabilities let a program observe the whole node.
# Pod Security admits them only at the level `privileged`, which lifts it for the whole namespace:
#   kubectl label namespace NAME pod-security.kubernetes.io/enforce=privileged --overwrite
#
# The agent does not start until its Secret holds a token. After `kubectl apply`, run:
#   kubectl patch secret redis-with-pgbpf-token -p "{\"stringData\": {\"token\": \"$(openssl rand -hex 32)\"}}"
# The same command changes the token later, with no restart.
# A pod is not ready while a container fails, so fill the Secret before you add this to a live one.
---
# No key is listed, so that applying this file again leaves the token alone.
apiVersion: v1
kind: Secret
metadata:
  name: redis-with-pgbpf-token
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis-with-pgbpf
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: redis-with-pgbpf}
  policyTypes: [Ingress]
  ingress:
    # Name your Prometheus here. The kubelet's probes come from the node, which is always let in.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
          podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
      ports:
        - {protocol: TCP, port: 9742}
    # A policy closes every port of the pod that it does not list, so list the application's. Drop
    # this rule if a policy of yours covers them already: it would open them wider.
    - ports:
        - {protocol: TCP, port: 6379}
---
apiVersion: v1
kind: Pod
metadata:
  name: redis-with-pgbpf
  labels: {app.kubernetes.io/name: redis-with-pgbpf}
spec:
  shareProcessNamespace: true
  containers:
    - name: redis
      image: redis:7
    - name: pgbpf
      image: localhost/pgbpf:latest # where you pushed it
      args: [agent]
      env:
        - {name: PGBPF_LISTEN, value: "0.0.0.0:9742"}
        - {name: PGBPF_TOKEN_FILE, value: /etc/pgbpf/token}
        - {name: PGBPF_OUTPUT_DIR, value: /data/snapshots}
        - {name: PGBPF_KEEP, value: 1d}
        - {name: PGBPF_MAX_SIZE, value: 500M}
        - {name: XDG_CACHE_HOME, value: /data/cache}
      ports:
        - {name: pgbpf, containerPort: 9742}
      terminationMessagePolicy: FallbackToLogsOnError
      livenessProbe:
        httpGet: {path: /healthz, port: pgbpf}
        timeoutSeconds: 10 # on a busy node, its small CPU request makes the agent wait
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 512Mi}
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          # Add SYS_ADMIN where kernel.perf_event_paranoid is 3 or more, as on Debian and Ubuntu.
          add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
      volumeMounts:
        - {name: pgbpf-data, mountPath: /data}
        - {name: pgbpf-token, mountPath: /etc/pgbpf, readOnly: true}
  volumes:
    - name: pgbpf-data
      emptyDir: {sizeLimit: 1Gi}
    - name: pgbpf-token
      secret: {secretName: redis-with-pgbpf-token, defaultMode: 0400}
