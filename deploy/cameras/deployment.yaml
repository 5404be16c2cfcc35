apiVersion: apps/v1
kind: Deployment
metadata:
  name: streetpool
spec:
  replicas: 1
  selector:
    matchLabels: {app: streetpool}
  template:
    spec:
      securityContext:
        fsGroup: 10001
      containers:
        - name: streetpool
          env:  # The database lies beside the configuration, so on the claim.
            - {name: STREETPOOL_CAMERAS, value: /data/cameras.yaml}
          envFrom:
            - secretRef: {name: camera-passwords, optional: true}
          volumeMounts:
            - {name: counts, mountPath: /data}
            - {name: config, mountPath: /data/cameras.yaml, subPath: cameras.yaml, readOnly: true}
      volumes:
        - name: counts
          persistentVolumeClaim: {claimName: counts}
        - name: config
          configMap: {name: streetpool}
