# Set the image and the brokers, and put the model on the volume as current.model.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamer
data:
  streamer.toml: |
    model = "/models/current.model"
    bootstrap_servers = "kafka:9092"
    group = "streamer"
    workers = 2
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: streamer-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamer
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: streamer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamer}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamer
          image: streamer:0.1.0
          args: [serve, --config, /etc/streamer/streamer.toml]
          ports:
            - {name: http, containerPort: 9464}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}  # the service takes its memory budget from this; a CPU limit would add latency
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamer, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: streamer}
        - name: models
          persistentVolumeClaim: {claimName: streamer-models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: streamer
  labels: {app.kubernetes.io/name: streamer}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # an instance that is not ready still has metrics that say why
  selector: {app.kubernetes.io/name: streamer}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamer}
