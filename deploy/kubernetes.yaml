# One daemon, with the console beside it. It needs the secrets onlearn-keys and onlearn-console.

apiVersion: v1
kind: Service
metadata:
  name: onlearn
  labels: { app.kubernetes.io/name: onlearn }
spec:
  clusterIP: None
  # The console must stay reachable to report that the daemon is not.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: onlearn }
  ports:
    - { name: protocol, port: 5750 }
    - { name: console, port: 8750 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: onlearn
  labels: { app.kubernetes.io/name: onlearn }
spec:
  serviceName: onlearn
  # A second replica would be another daemon with other models, not a copy.
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: onlearn }
  template:
    metadata:
      labels: { app.kubernetes.io/name: onlearn }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8750"
    spec:
      # Kubernetes would set ONLEARN_PORT and the like, and the daemon refuses settings that it does not know.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: daemon
          image: onlearn:latest
          imagePullPolicy: IfNotPresent
          args: [serve]
          env:
            - { name: ONLEARN_LISTEN, value: "ipc:///run/onlearn/daemon.sock tcp://0.0.0.0:5750" }
            - { name: ONLEARN_KEYS, value: /etc/onlearn/keys }
            - { name: ONLEARN_MEMORY_BUDGET, value: 2GiB }
            - { name: ONLEARN_DISK_BUDGET, value: 14GiB }
          ports:
            - { name: protocol, containerPort: 5750 }
          startupProbe:
            exec: { command: [onlearn, ping] }
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            exec: { command: [onlearn, ping] }
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: { cpu: "1", memory: 3Gi }
            limits: { memory: 6Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/onlearn }
            - { name: socket, mountPath: /run/onlearn }
            - { name: keys, mountPath: /etc/onlearn/keys, readOnly: true }
            - { name: scratch, mountPath: /tmp }
        - name: console
          image: onlearn:latest
          imagePullPolicy: IfNotPresent
          args: [console, --listen, "0.0.0.0:8750", --allow-host, onlearn]
          env:
            - name: ONLEARN_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef: { name: onlearn-console, key: token }
            - name: ONLEARN_METRICS_TOKEN
              valueFrom:
                secretKeyRef: { name: onlearn-console, key: metrics-token, optional: true }
          ports:
            - { name: console, containerPort: 8750 }
          readinessProbe:
            httpGet: { path: /healthz, port: console }
            timeoutSeconds: 5
          # Not /healthz, which fails with the daemon.
          livenessProbe:
            tcpSocket: { port: console }
            initialDelaySeconds: 30
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: socket, mountPath: /run/onlearn }
      volumes:
        - { name: socket, emptyDir: { medium: Memory } }
        - { name: scratch, emptyDir: {} }
        - { name: keys, secret: { secretName: onlearn-keys, defaultMode: 288 } } # 0440
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
