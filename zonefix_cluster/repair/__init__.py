"""Repairs as pure data: what a volume should be, the plan to get there, and the record of each change."""
