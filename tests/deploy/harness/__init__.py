"""What the deployment tests share: tools, the chart, certificates and raw calls."""
