# Daemons with no GPU, which compilers talk to.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -front-end
resources:
  - ../daemon
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: front-end
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: autotuned
      spec:
        replicas: 2
        template:
          spec:
            containers:
              - name: autotuned
                args: [--device, none]
                resources:
                  requests: {cpu: "1", memory: 512Mi}
                  limits: {memory: 1Gi}
