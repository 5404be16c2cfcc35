apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: counts
spec:
  accessModes: [ReadWriteOnce]  # A disk. SQLite is not safe on a network file system.
  resources:
    requests: {storage: 5Gi}
