apiVersion: apps/v1
kind: Deployment
metadata:
  name: streetpool
spec:
  selector:
    matchLabels: {app: streetpool}
  strategy:  # Give a GPU back first: a new pod would otherwise wait for a spare one.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: streetpool
          env:
            - {name: STREETPOOL_DEVICE, value: cuda}
          resources:  # Decoding stays on the CPU.
            requests: {cpu: "4", memory: 4Gi}
            limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: "1"}
