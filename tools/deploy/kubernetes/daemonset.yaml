# One agent for each node. In the host's PID namespace it labels samples by container and pod.
# It takes Kubernetes 1.30 or later, and a namespace at Pod Security's level `privileged`:
#   kubectl label namespace NAME pod-security.kubernetes.io/enforce=privileged --overwrite
# At a stricter level the DaemonSet is created, with a warning, but none of its pods.
#
# The agent does not start until its Secret holds a token. After `kubectl apply`, run:
#   kubectl patch secret pgbpf-token -p "{\"stringData\": {\"token\": \"$(openssl rand -hex 32)\"}}"
# The same command changes the token later, with no restart.
---
# No key is listed, so that applying this file again leaves the token alone.
apiVersion: v1
kind: Secret
metadata:
  name: pgbpf-token
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pgbpf
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pgbpf}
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
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pgbpf
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: pgbpf}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pgbpf}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: pgbpf
          image: localhost/pgbpf:latest # where you pushed it
          args: [agent]
          env:
            - name: PGBPF_HOST
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: PGBPF_LISTEN, value: "0.0.0.0:9742"}
            - {name: PGBPF_TOKEN_FILE, value: /etc/pgbpf/token}
            - {name: PGBPF_OUTPUT_DIR, value: /data/snapshots}
            - {name: PGBPF_KEEP, value: 7d}
            - {name: PGBPF_MAX_SIZE, value: 2G}
            - {name: XDG_CACHE_HOME, value: /data/cache}
          ports:
            - {name: pgbpf, containerPort: 9742}
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe:
            httpGet: {path: /healthz, port: pgbpf}
            timeoutSeconds: 10 # on a busy node, its small CPU request makes the agent wait
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default AppArmor profile forbids reading the files of the host's processes.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN where kernel.perf_event_paranoid is 3 or more, as on Debian and Ubuntu.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: token, mountPath: /etc/pgbpf, readOnly: true}
      volumes:
        - name: data
          hostPath: {path: /var/lib/pgbpf-agent, type: DirectoryOrCreate}
        - name: token
          secret: {secretName: pgbpf-token, defaultMode: 0400}
