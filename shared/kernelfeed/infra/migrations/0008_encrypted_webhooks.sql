-- `schema.migrate` has just encrypted these columns, with a key that Postgres never sees. Changing
-- their type rewrites the table and drops their statistics, so no copy in clear stays in either.
ALTER TABLE subscriptions
    ALTER url TYPE bytea USING convert_to(url, 'UTF8'),
    ALTER secret TYPE bytea USING convert_to(secret, 'UTF8'),
    ALTER old_secret TYPE bytea USING convert_to(old_secret, 'UTF8');
