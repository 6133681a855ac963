from scproxy.bridges.subprocesses import running as running  # noqa  MOVED
