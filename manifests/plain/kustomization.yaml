# The chart with its default values, for the namespace `snugpack`. Use it as a base: docs/install.md shows how.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - snugpack.yaml
