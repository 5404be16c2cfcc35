apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: streetpool
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: streetpool}
  minReplicas: 1
  maxReplicas: 4
