# Trimtab runs Rollouts itself, and `trimtab install` has brought their CRDs. So there is no chart.
# This is the place for the analysis templates that all namespaces share. A step uses this one as:
#   - analysis:
#       templates: [{templateName: http-ok, clusterScope: true}]
#       args: [{name: url, value: "http://web-canary.shop/healthz"}]
apiVersion: argoproj.io/v1alpha1
kind: ClusterAnalysisTemplate
metadata:
  name: http-ok
spec:
  args:
    - name: url
  metrics:
    - name: http-ok
      count: 5
      interval: 5s
      consecutiveErrorLimit: 1
      provider:
        web:
          url: "{{args.url}}"
