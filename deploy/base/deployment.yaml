apiVersion: apps/v1
kind: Deployment
metadata:
  name: streetpool
spec:
  selector:
    matchLabels: {app: streetpool}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: streetpool}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      # A Service named streetpool would otherwise set STREETPOOL_PORT to "tcp://...".
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause before SIGTERM, then --shutdown-timeout, then the last frames.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streetpool
          image: streetpool:0.1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: STREETPOOL_API_KEY  # Without the secret, the pod does not start.
              valueFrom:
                secretKeyRef: {name: streetpool, key: api-key}
          resources:
            requests: {cpu: "2", memory: 768Mi}
            limits: {cpu: "2", memory: 4Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # Load never fails /readyz. A broken model does, and only a restart mends that.
          livenessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          lifecycle:
            preStop:  # Keep serving until the Service has stopped sending requests here.
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
