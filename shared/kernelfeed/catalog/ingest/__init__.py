"""From pages of raw records to runs: every version is kept, and decides which run is live."""
