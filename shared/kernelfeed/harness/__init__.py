"""Builds, checks and times a bundle. It knows neither Redis nor Postgres.

Start at `harness.py`. This side is trusted; other people's code runs only in `child/`.
"""
