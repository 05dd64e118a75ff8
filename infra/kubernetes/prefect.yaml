apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: prefect}
spec:
  serviceName: prefect
  selector: {matchLabels: {app: prefect}}
  template:
    metadata: {labels: {app: prefect}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # or this Service's address would arrive as PREFECT_ variables
      securityContext: {fsGroup: 1000}
      containers:
        - name: server
          image: pagemill
          args: [prefect, server, start, --host, 0.0.0.0]
          env:
            - {name: PREFECT_HOME, value: /data/prefect}
            - {name: PREFECT_SERVER_UI_API_URL, value: /api}
            - {name: PREFECT_SERVER_UI_STATIC_DIRECTORY, value: /data/prefect/ui}
            - {name: PREFECT_SERVER_CORS_ALLOWED_ORIGINS, value: "http://127.0.0.1:4200"}
            - name: PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE
              value: prefect.server.concurrency.lease_storage.filesystem
          readinessProbe: {httpGet: {path: /api/health, port: 4200}}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
# A run's driver must be on a node of the Ray cluster, so this pod joins it, offering nothing.
# Both pools' runs are only drivers here: Ray places the training on the GPU group.
apiVersion: apps/v1
kind: Deployment
metadata: {name: drivers}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: drivers}}
  template:
    metadata: {labels: {app: drivers}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      containers:
        - name: workers
          image: pagemill
          args:
            - bash
            - -ec
            - |
              pagemill serve /recipe/recipe.toml --register
              ray start --address pagemill-head-svc:6379 --num-cpus 0 --num-gpus 0 \
                --object-store-memory 200000000
              for pool in pagemill-cpu pagemill-gpu; do
                prefect worker start --pool "$pool" --limit 1 --install-policy never &
              done
              trap 'kill $(jobs -p) || true; wait' EXIT
              wait -n
          envFrom: [{secretRef: {name: pagemill}}]
          env:
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - {name: RAY_AUTH_MODE, value: token}
          livenessProbe:  # the node ends with its head, and must then join the next
            exec: {command: [pgrep, -x, raylet]}
            initialDelaySeconds: 300
            timeoutSeconds: 5
          resources:
            requests: {cpu: "4", memory: 16Gi}
          volumeMounts:
            - {name: recipe, mountPath: /recipe}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: recipe, configMap: {name: recipe}}
        - {name: shm, emptyDir: {medium: Memory}}
