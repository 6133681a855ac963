from scproxy.analysis.lint.findings import Finding as Finding  # noqa  MOVED
