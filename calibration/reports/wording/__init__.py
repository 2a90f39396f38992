"""A report in plain sentences, for the page, the printed report and the terminal."""
