"""What the scraper can read: each source turns a place into findings."""
