"""The log for what the recording also has as an event. Whoever shows the recording's events can turn it off."""

import logging

event_log = logging.getLogger(__name__)
