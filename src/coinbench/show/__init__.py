"""Results for people: sentences, tables, figures and the report."""
