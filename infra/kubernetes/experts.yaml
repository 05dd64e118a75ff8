# The experts' servers, by the definitions in infra/serve: vLLM, and PaddleX's pipeline before it.
# Each installs its own vLLM and weights on its volume when it first starts. Raise `replicas` for speed.
apiVersion: v1
kind: Service
metadata: {name: mineru}
spec:
  selector: {app: mineru}
  ports: [{port: 8101}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mineru}
spec:
  serviceName: mineru
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: mineru}}
  template:
    metadata: {labels: {app: mineru}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {fsGroup: 1000}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: server
          image: pagemill
          args: [/opt/pagemill/infra/experts.sh, mineru]
          env: [{name: EXPERTS_HOST, value: 0.0.0.0}]
          readinessProbe: {httpGet: {path: /health, port: 8101}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "4", memory: 24Gi}
            limits: {nvidia.com/gpu: "1"}
          volumeMounts: [{name: cache, mountPath: /cache}, {name: shm, mountPath: /dev/shm}]
      volumes: [{name: shm, emptyDir: {medium: Memory}}]
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 60Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: paddleocr-vl}
spec:
  selector: {app: paddleocr-vl}
  ports: [{port: 8102}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: paddleocr-vl}
spec:
  serviceName: paddleocr-vl
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: paddleocr-vl}}
  template:
    metadata: {labels: {app: paddleocr-vl}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {fsGroup: 1000}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: server
          image: pagemill
          args: [/opt/pagemill/infra/experts.sh, paddleocr-vl]
          env: [{name: EXPERTS_HOST, value: 0.0.0.0}]
          readinessProbe: {httpGet: {path: /health, port: 8102}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "8", memory: 24Gi}
            limits: {nvidia.com/gpu: "1"}
          volumeMounts: [{name: cache, mountPath: /cache}, {name: shm, mountPath: /dev/shm}]
      volumes: [{name: shm, emptyDir: {medium: Memory}}]
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 60Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: dots}
spec:
  selector: {app: dots}
  ports: [{port: 8103}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: dots}
spec:
  serviceName: dots
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: dots}}
  template:
    metadata: {labels: {app: dots}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {fsGroup: 1000}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: server
          image: pagemill
          args: [/opt/pagemill/infra/experts.sh, dots]
          env: [{name: EXPERTS_HOST, value: 0.0.0.0}]
          readinessProbe: {httpGet: {path: /health, port: 8103}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "4", memory: 24Gi}
            limits: {nvidia.com/gpu: "1"}
          volumeMounts: [{name: cache, mountPath: /cache}, {name: shm, mountPath: /dev/shm}]
      volumes: [{name: shm, emptyDir: {medium: Memory}}]
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 60Gi}}
