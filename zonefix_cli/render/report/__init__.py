"""A report as HTML, Markdown or JSON.

`Page` is a report with its setting: the cluster's name, the time, and what wasn't seen. The templates take it whole.
Users' text stays text by default: `html` has autoescape, and in `markdown` every expression goes through `inline`.
"""
