"""The text of an energy report. `energy_formats` chooses the format, and `html` has the page."""
