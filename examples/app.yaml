# Two workloads that share a Secret and read different keys of it.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    confighash.dev/enabled: 'true'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: Secret
metadata:
  name: credentials
  namespace: shop
stringData:
  db-password: example-one
  queue-token: example-two
  runbook: Rotate both every quarter.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: nginx:1.29
          envFrom:
            - configMapRef:
                name: settings
          env:
            - name: DB_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: credentials
                  key: db-password
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: shop
spec:
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      containers:
        - name: worker
          image: busybox:1.37
          command: [sleep, infinity]
          volumeMounts:
            - name: queue
              mountPath: /etc/queue
      volumes:
        - name: queue
          secret:
            secretName: credentials
            items:
              - key: queue-token
                path: token
