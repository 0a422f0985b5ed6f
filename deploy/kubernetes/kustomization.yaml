# kubectl apply -k deploy/kubernetes. See docs/reference/server/deploying.md for the secrets that it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, sandboxes.yaml, api.yaml, harness.yaml, hands.yaml]
images:
  - name: cuttle
    newName: registry.example.com/cuttle
    newTag: 0.1.0
configMapGenerator:
  - name: cuttle-config
    namespace: cuttle
    files: [cuttle.yaml]
patches:
  - path: node.yaml
    target: { kind: Deployment }
