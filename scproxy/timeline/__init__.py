"""Values over time: samples, the interpolator, ticks, and what edits or moves them. No I/O."""
