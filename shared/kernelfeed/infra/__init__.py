"""What every service stands on: Postgres, Redis streams, retries, settings and telemetry."""
