apiVersion: v1
kind: Service
metadata:
  name: streetpool
spec:
  selector: {app: streetpool}
  ports:
    - {name: http, port: 80, targetPort: http}
