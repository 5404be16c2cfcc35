apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, claim.yaml]
# Names and labels of its own, so that it can run beside the base.
nameSuffix: -cameras
labels:
  - pairs: {app: streetpool-cameras}
    includeSelectors: true
configMapGenerator:  # A change to the file restarts the pod.
  - name: streetpool
    files: [cameras.yaml]
patches:
  - path: deployment.yaml
  # One process owns a camera, so there is never a second pod.
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/strategy, value: {type: Recreate}}
  - patch: |
      $patch: delete
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: streetpool}
images:
  - name: streetpool
    newName: streetpool  # Your registry's copy of the image.
