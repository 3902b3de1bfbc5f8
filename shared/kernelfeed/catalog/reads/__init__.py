"""Queries, as the models that routes and pages show."""
