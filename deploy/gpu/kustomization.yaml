apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - path: deployment.yaml
  - path: autoscaler.yaml
images:
  - name: streetpool
    newName: streetpool  # Your registry's copy of the image.
    newTag: 0.1.0-gpu
