# Tuners for one GPU model. Copy this folder for each other model.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -h100
resources:
  - ../daemon
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: tuner-h100
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: autotuned
      spec:
        replicas: 3
        template:
          spec:
            nodeSelector:
              nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: autotuned
                args: [--device, cuda]
                resources:
                  # A whole GPU: timings on a shared one are noise. Listing candidates uses the cores.
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {memory: 32Gi, nvidia.com/gpu: 1}
