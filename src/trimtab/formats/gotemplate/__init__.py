"""Go templates, in two dialects: `inputs` and `values`. Both load gotpl, which is slow."""
