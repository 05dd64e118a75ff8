# Prefect, a Ray cluster and the experts, around a store on S3 (docs/operations.md).
# It needs KubeRay's operator, NVIDIA's device plugin and a Secret named pagemill.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pagemill
resources: [prefect.yaml, ray.yaml, experts.yaml, network.yaml]
images:
  - {name: pagemill, newName: pagemill, newTag: 0.1.0}  # where you pushed it
configMapGenerator:
  - {name: recipe, files: [recipe.toml]}
