"""Results as HTML pages, each one file that makes no network request."""
