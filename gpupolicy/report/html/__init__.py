"""The HTML pages. Each page is one file that works offline and loads nothing."""
