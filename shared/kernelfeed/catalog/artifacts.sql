-- name: put
INSERT INTO artifacts (digest, media_type, body)
SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
ON CONFLICT DO NOTHING;

-- name: get
SELECT media_type, body FROM artifacts WHERE digest = $1;

-- name: link_bundles
INSERT INTO run_bundles (run_digest, bundle_digest)
SELECT * FROM unnest($1::text[], $2::text[])
ON CONFLICT DO NOTHING;

-- name: bundle_digest_of
SELECT bundle_digest FROM run_bundles WHERE run_digest = $1;

-- name: sizes
SELECT digest, length(body) AS size FROM artifacts WHERE digest = ANY($1);

-- name: tail
SELECT substring(body FROM length(body) - $2 + 1) AS tail, length(body) <= $2 AS whole
FROM artifacts WHERE digest = $1;
