-- Artifacts are sent in chunks. To give a chunk of a compressed value, Postgres expands all that
-- comes before it.
ALTER TABLE artifacts ALTER body SET STORAGE EXTERNAL;
UPDATE artifacts SET body = body || ''::bytea
WHERE length(body) > 262144 AND pg_column_compression(body) IS NOT NULL;
