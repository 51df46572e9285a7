# Scales on the group's lag. It needs KEDA in the cluster.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: streamer
spec:
  scaleTargetRef: {name: streamer}
  minReplicaCount: 1
  maxReplicaCount: 6  # the input topic's partitions: further instances would stand by
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600}  # each change is a rebalance, which restarts large graphs
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.default.svc:9092  # as KEDA's own namespace sees it
        consumerGroup: streamer
        topic: graphs
        lagThreshold: "20000"
        offsetResetPolicy: earliest
