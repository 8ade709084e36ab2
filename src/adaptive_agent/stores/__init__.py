"""Sessions and run logs that outlive the process: in SQLite on one machine, or PostgreSQL for several."""
