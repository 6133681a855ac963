from scproxy.analysis.lint.linter import Linter as Linter  # noqa  MOVED
