"""The terminal summary, the charts and the HTML report."""
