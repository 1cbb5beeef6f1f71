{{- if include "trimtab.hasDashboard" . }}
{{- $name := "trimtab-dashboard" }}
{{- $selector := dict "app.kubernetes.io/name" $name | toJson }}
{{- /* Its own, since `default` may have been given rights. Nothing is bound to it. */}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.dashboardMetadata" . | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trimtab.dashboardMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ $selector }}
  policyTypes: [Ingress, Egress]
  {{- /* Probes and a port-forward pass any policy. Only a proxy needs a way in. */}}
  {{- if .Values.dashboard.allowedHosts }}
  ingress:
    - ports:
        - {protocol: TCP, port: 3100}
  {{- end }}
  {{- /* No selector can name the API server. */}}
  egress:
    - {}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.dashboardMetadata" . | nindent 2 }}
spec:
  type: ClusterIP
  selector: {{ $selector }}
  ports:
    - {name: http, protocol: TCP, port: 3100, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.dashboardMetadata" . | nindent 2 }}
spec:
  {{- /* Also with `ha`: a sign-in is known only to the pod that took it. */}}
  replicas: 1
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
        app.kubernetes.io/part-of: trimtab
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      {{- include "trimtab.placement" . | nindent 6 }}
      {{- include "trimtab.podSecurity" . | nindent 6 }}
      containers:
        - name: dashboard
          image: {{ include "trimtab.image" . }}
          args:
            - ui
            - --sign-in
            - --listen=:3100
            {{- if .Values.dashboard.actions }}
            - --allow-actions
            {{- end }}
            {{- range .Values.dashboard.allowedHosts }}
            - --allow-host={{ . }}
            {{- end }}
          ports:
            - {name: http, protocol: TCP, containerPort: 3100}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          {{- include "trimtab.containerSecurity" . | nindent 10 }}
          volumeMounts:
            {{- /* Where a token would be, there is only the API server's CA. */}}
            - {name: ca, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: ca
          configMap: {name: kube-root-ca.crt}
{{- end }}
