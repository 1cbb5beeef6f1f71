{{- range $shard := prepend .Values.shards "" }}
{{- $name := printf "trimtab-%s" $shard | trimSuffix "-" }}
{{- $selector := dict "matchLabels" (dict "app" $name "app.kubernetes.io/name" "trimtab") | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" (list $ $name) | nindent 2 }}
    app: {{ $name }}
  annotations:
    {{- /* For a Kustomization with postBuild, which would empty a ${...} in an argument. */}}
    kustomize.toolkit.fluxcd.io/substitute: disabled
spec:
  replicas: {{ ternary 2 1 $.Values.ha }}
  selector: {{ $selector }}
  strategy:
    {{- /* The old pod stays until the new one is Ready, or nothing could undo a bad upgrade. */}}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app: {{ $name }}
        app.kubernetes.io/name: trimtab
        app.kubernetes.io/part-of: flux
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: trimtab
      {{- include "trimtab.placement" $ | nindent 6 }}
      {{- if $.Values.ha }}
      {{- /* Both are wishes, so that a single node takes two replicas. */}}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {{ $selector }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {{ $selector }}
      {{- end }}
      {{- include "trimtab.podSecurity" $ | nindent 6 }}
      containers:
        - name: manager
          image: {{ include "trimtab.image" $ }}
          args:
            - run
            - --leader-elect
            - --listen=0.0.0.0:9090
            - --storage-adv-addr=$(POD_IP):9090
            - --metrics-listen=0.0.0.0:8080
            - --receiver-listen=0.0.0.0:9292
            - --cache-dir=/cache
            {{- if $.Values.multitenant }}
            - --multitenant
            {{- end }}
            {{- if $.Values.pruneGuard }}
            - --prune-guard
            {{- end }}
            {{- if $shard }}
            - --watch-label-selector=sharding.fluxcd.io/key={{ $shard }}
            {{- else if $.Values.shards }}
            - --watch-label-selector=!sharding.fluxcd.io/key
            {{- end }}
            {{- range $.Values.runArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: RUNTIME_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, protocol: TCP, containerPort: 9090}
            - {name: http-prom, protocol: TCP, containerPort: 8080}
            - {name: http-webhook, protocol: TCP, containerPort: 9292}
          startupProbe:
            httpGet: {path: /healthz, port: http-prom}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http-prom}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http-prom}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
          {{- include "trimtab.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- if $.Values.ha }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "trimtab.metadata" (list $ $name) | nindent 2 }}
    app: {{ $name }}
spec:
  maxUnavailable: 1
  selector: {{ $selector }}
{{- end }}
{{- end }}
