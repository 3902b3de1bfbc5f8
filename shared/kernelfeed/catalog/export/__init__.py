"""The catalog as a file: whole, for `import`, or as CSV."""
