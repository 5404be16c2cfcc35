apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, autoscaler.yaml]
images:
  - name: streetpool
    newName: streetpool  # Your registry's copy of the image.
