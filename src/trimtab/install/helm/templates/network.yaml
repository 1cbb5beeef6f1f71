apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trimtab.metadata" (list . "trimtab") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  policyTypes: [Ingress, Egress]
  ingress:
    {{- /* Artifacts and events, which nothing else protects. */}}
    - from:
        {{- if include "trimtab.hasDashboard" . }}
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: NotIn, values: [trimtab-dashboard]}
        {{- else }}
        - podSelector: {}
        {{- end }}
      ports:
        - {protocol: TCP, port: 9090}
    - ports:
        - {protocol: TCP, port: 8080}
        - {protocol: TCP, port: 9292}
  egress:
    - {}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" (list . "trimtab") | nindent 2 }}
spec:
  selector:
    app.kubernetes.io/name: trimtab
  ports:
    - {name: http, protocol: TCP, port: 80, targetPort: http}
    - {name: http-prom, protocol: TCP, port: 8080, targetPort: http-prom}
{{- if include "trimtab.mayWrite" (list . (lookup "v1" "Service" .Release.Namespace "webhook-receiver")) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" (list . "webhook-receiver") | nindent 2 }}
spec:
  selector:
    app: trimtab
    app.kubernetes.io/name: trimtab
  ports:
    - {name: http, protocol: TCP, port: 80, targetPort: http-webhook}
{{- end }}
{{- if and .Values.ha .Values.serviceMonitor (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "trimtab.metadata" (list . "trimtab") | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  endpoints:
    - port: http-prom
{{- end }}
