apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: pagemill}
spec:
  headGroupSpec:
    rayStartParams: {num-cpus: "0", include-dashboard: "false"}
    template:
      spec:
        automountServiceAccountToken: false
        containers:
          - name: ray
            image: pagemill
            envFrom: &secrets [{secretRef: {name: pagemill}}]
            env: &token [{name: RAY_AUTH_MODE, value: token}]
            ports: [{name: gcs-server, containerPort: 6379}]
            # KubeRay's own probes ask the dashboard's agent, which this Ray does not have.
            readinessProbe: {tcpSocket: {port: 6379}}
            livenessProbe: &alive
              exec: {command: [pgrep, -x, raylet]}
              initialDelaySeconds: 120
              timeoutSeconds: 5
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      minReplicas: 0
      maxReplicas: 64
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: ray
              image: pagemill
              envFrom: *secrets
              env: *token
              readinessProbe: &ready {exec: {command: [pgrep, -x, raylet]}, timeoutSeconds: 5}
              livenessProbe: *alive
              resources:
                limits: {cpu: "16", memory: 48Gi}
    - groupName: gpu
      replicas: 1
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: ray
              image: pagemill
              envFrom: *secrets
              env: *token
              readinessProbe: *ready
              livenessProbe: *alive
              resources:
                limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}
