"""One module for each action of a fault plan."""
