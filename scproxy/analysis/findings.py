from scproxy.analysis.lint.findings import Finding as Finding
from scproxy.analysis.lint.rules import RULES as RULES
