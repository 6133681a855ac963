from scproxy.cli.page_opening import announce_page as announce_page  # noqa  MOVED
from scproxy.cli.signals import stop_signals as stop_signals  # noqa  MOVED
from scproxy.cli.typed_lines import on_typed_line as on_typed_line  # noqa  MOVED
