# A Ray for four shards, with a worker to spare. It needs the KubeRay operator, a Redis, and the secrets
# onlearn-keys and onlearn-ray. docs/scaling.md has the commands, and what the storage must guarantee.

apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: onlearn-shards
spec:
  accessModes: [ReadWriteMany]
  storageClassName: shared
  resources:
    requests: { storage: 200Gi }
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: onlearn
spec:
  rayVersion: "2.61.0"
  # Without it, a head that restarts ends all workers' pods, and the daemons with them.
  gcsFaultToleranceOptions:
    redisAddress: redis:6379
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      include-dashboard: "false"
      disable-usage-stats: "true"
      object-store-memory: "100000000"
    template:
      spec:
        # Kubernetes would set ONLEARN_HEAD_SVC_PORT and the like, which a daemon refuses as unknown settings.
        enableServiceLinks: false
        automountServiceAccountToken: false
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          seccompProfile: { type: RuntimeDefault }
        # Kubernetes does not apply fsGroup to most ReadWriteMany volumes, so this hands the volume over.
        initContainers: &ownership
          - name: own-the-volume
            image: onlearn-ray:latest
            imagePullPolicy: IfNotPresent
            command: [sh, -c, '[ "$(stat -c %u "$0")" = 10001 ] || chown 10001:10001 "$0"', /shared]
            securityContext:
              runAsNonRoot: false
              runAsUser: 0
              allowPrivilegeEscalation: false
              capabilities: { drop: [ALL], add: [CHOWN] }
            volumeMounts:
              - { name: shards, mountPath: /shared }
        containers:
          - name: head
            image: onlearn-ray:latest
            imagePullPolicy: IfNotPresent
            env:
              - { name: RAY_AUTH_MODE, value: token }
              - &token
                name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: { name: onlearn-ray, key: token }
            ports:
              - { name: gcs-server, containerPort: 6379 }
            # KubeRay's own probes ask the dashboard, which is off.
            readinessProbe:
              tcpSocket: { port: 6379 }
            livenessProbe:
              tcpSocket: { port: 6379 }
              initialDelaySeconds: 60
            resources:
              requests: { cpu: "1", memory: 2Gi }
              limits: { memory: 4Gi }
            securityContext: &confined
              allowPrivilegeEscalation: false
              capabilities: { drop: [ALL] }
            volumeMounts: &mounts
              - { name: shards, mountPath: /shared }
              - { name: keys, mountPath: /etc/onlearn/keys, readOnly: true }
        volumes: &volumes
          - { name: shards, persistentVolumeClaim: { claimName: onlearn-shards } }
          - { name: keys, secret: { secretName: onlearn-keys, defaultMode: 292 } } # 0444
  workerGroupSpecs:
    - groupName: shards
      replicas: 3
      minReplicas: 3
      maxReplicas: 3
      rayStartParams:
        num-cpus: "2"
        node-manager-port: "6380"
        disable-usage-stats: "true"
        object-store-memory: "100000000"
      template:
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: *user
          initContainers: *ownership
          containers:
            - name: worker
              image: onlearn-ray:latest
              imagePullPolicy: IfNotPresent
              env:
                - { name: RAY_AUTH_MODE, value: token }
                - *token
                # The pod ends with its Ray, so that must outwait the head's absence.
                - { name: RAY_gcs_rpc_server_reconnect_timeout_s, value: "86400" }
                # For each daemon.
                - { name: ONLEARN_MEMORY_BUDGET, value: 2GiB }
                - { name: ONLEARN_DISK_BUDGET, value: 20GiB }
              readinessProbe:
                tcpSocket: { port: 6380 }
              livenessProbe:
                tcpSocket: { port: 6380 }
                initialDelaySeconds: 60
              resources:
                requests: { cpu: "2", memory: 6Gi }
                limits: { memory: 12Gi }
              securityContext: *confined
              volumeMounts: *mounts
          volumes: *volumes
