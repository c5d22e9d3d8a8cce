"""Results as text, JSON, SARIF and HTML. Nothing here decides anything."""
