"""Field traces. Each reader turns one format into a `Trace`; `assembly` makes that a timeline."""
