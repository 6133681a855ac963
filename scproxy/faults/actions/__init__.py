"""The actions of a fault plan. Each has a file, with a class for its settings that also makes its effect."""
