"""Looking at sources: lint, summaries, comparisons, assertions and the HTML report."""
