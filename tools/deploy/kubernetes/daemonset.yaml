# One agent for each node. In the host's PID namespace it labels samples by container and pod.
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
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9742"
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
            - {name: PGBPF_OUTPUT_DIR, value: /data/snapshots}
            - {name: PGBPF_KEEP, value: 7d}
            - {name: PGBPF_MAX_SIZE, value: 2G}
            - {name: XDG_CACHE_HOME, value: /data/cache}
          ports:
            - {name: pgbpf, containerPort: 9742}
          livenessProbe:
            httpGet: {path: /healthz, port: pgbpf}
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
      volumes:
        - name: data
          hostPath: {path: /var/lib/pgbpf-agent, type: DirectoryOrCreate}
