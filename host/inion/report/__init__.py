"""A result as files: JSON, Markdown, HTML and figures."""
