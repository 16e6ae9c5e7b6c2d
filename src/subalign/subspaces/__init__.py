"""The fit_subspaces step: one basis per domain, or a union of them. No torch here."""
