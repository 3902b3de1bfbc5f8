"""`kernelfeed mcp`: the catalog and the harness, as tools for a coding agent."""
