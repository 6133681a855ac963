"""Values over time: samples, scenarios, the interpolator and compaction. No I/O."""
