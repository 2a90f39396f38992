"""Evidence in, a report out. No Django; start at `report.analyse`."""
