# kubectl apply -k deploy/kubernetes-jail, in place of deploy/kubernetes. It lets the harness nodes run harnesses that
# are processes, such as Claude Code. See docs/reference/server/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: cuttle-harness, namespace: cuttle }
      spec:
        template:
          spec:
            # Kubernetes uncovers /proc only for a pod with a user namespace of its own.
            hostUsers: false
            containers:
              - name: cuttle
                securityContext:
                  # The runtime's own profiles forbid the user namespace and the mounts that a jail is made of.
                  seccompProfile: { type: Unconfined }
                  appArmorProfile: { type: Unconfined }
                  # A jail has a /proc of its own, which Linux refuses while parts of the container's are covered.
                  procMount: Unmasked
  # No stricter level admits a pod without those profiles. Sandboxes have a namespace of their own, which keeps its level.
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: cuttle
        labels: { pod-security.kubernetes.io/enforce: privileged }
