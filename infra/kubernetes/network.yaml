# Prefect's API and Ray run any code that they are sent, and the experts have no key.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-this-namespace}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {}}]
---
# Ray's head posts one report even with its usage statistics off. It runs no stage.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: head-stays-inside}
spec:
  podSelector:
    matchLabels: {ray.io/node-type: head}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {}}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
