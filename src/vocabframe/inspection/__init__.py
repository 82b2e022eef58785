"""Looking into a result: explanations, checks, audits, comparisons and pictures."""
