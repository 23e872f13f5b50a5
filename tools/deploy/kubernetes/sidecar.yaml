# pgbpf beside one application. A filter in BPF keeps it to the pod's PID namespace. That is a
# filter, not isolation: these capabilities let a program observe the whole node.
apiVersion: v1
kind: Pod
metadata:
  name: redis-with-pgbpf
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9742"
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
        - {name: PGBPF_OUTPUT_DIR, value: /data/snapshots}
        - {name: PGBPF_KEEP, value: 1d}
        - {name: PGBPF_MAX_SIZE, value: 500M}
        - {name: XDG_CACHE_HOME, value: /data/cache}
      ports:
        - {name: pgbpf, containerPort: 9742}
      livenessProbe:
        httpGet: {path: /healthz, port: pgbpf}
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
          add: [BPF, PERFMON, SYS_PTRACE]
      volumeMounts:
        - {name: pgbpf-data, mountPath: /data}
  volumes:
    - name: pgbpf-data
      emptyDir: {sizeLimit: 1Gi}
