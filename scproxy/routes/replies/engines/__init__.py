"""A module for each routing engine. Each finds the routes in its own replies, and reads one as a `PlannedRoute`."""
