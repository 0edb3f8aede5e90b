# weirgate as the service that Envoy or ingress-nginx asks, on Kubernetes 1.30 or later.
# It needs the image of examples/docker, and a Secret `weirgate` with the three keys below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weirgate
data:
  weirgate.yaml: |
    redis: ${REDIS_URL}
    check:
      listen: 0.0.0.0:8081
      token: ${WEIRGATE_CHECK_TOKEN}
    admin:
      listen: 0.0.0.0:8082
      token: ${WEIRGATE_TOKEN}

    rules:
      - name: address
        limit: 100/1m
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weirgate
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: weirgate }
  template:
    metadata:
      labels: { app: weirgate }
    spec:
      automountServiceAccountToken: false
      # Longer than preStop and drainTimeout together.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: weirgate }
      containers:
        - name: weirgate
          # Name your registry here.
          image: weirgate:0.1.0
          args: [serve, /etc/weirgate/weirgate.yaml]
          env:
            - name: REDIS_URL
              valueFrom: { secretKeyRef: { name: weirgate, key: redis-url } }
            - name: WEIRGATE_CHECK_TOKEN
              valueFrom: { secretKeyRef: { name: weirgate, key: check-token } }
            - name: WEIRGATE_TOKEN
              valueFrom: { secretKeyRef: { name: weirgate, key: admin-token } }
          ports:
            - { name: check, containerPort: 8081 }
            - { name: admin, containerPort: 8082 }
          # /healthz stays 200 while Redis is away, since the server goes on limiting.
          startupProbe:
            httpGet: { path: /healthz, port: check }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: check }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: check }
            timeoutSeconds: 5
          # SIGTERM closes the listeners, so it waits until the proxies have heard that the pod is going.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          # The whole folder: a file that is mounted with subPath is never updated.
          volumeMounts:
            - { name: config, mountPath: /etc/weirgate, readOnly: true }
      volumes:
        - name: config
          configMap: { name: weirgate }
---
apiVersion: v1
kind: Service
metadata:
  name: weirgate
spec:
  selector: { app: weirgate }
  ports:
    - { name: http, port: 8081, targetPort: check }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weirgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: weirgate }
