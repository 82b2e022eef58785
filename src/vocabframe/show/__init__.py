"""What people read: escaped text, tables, progress, plots and the report's page."""
