"""Importing files: `reader.py` hands each document to the importer that recognises it."""
