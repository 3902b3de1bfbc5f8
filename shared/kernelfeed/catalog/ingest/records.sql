-- name: add_contexts
-- NOT EXISTS keeps a known row from using up an id or waiting for a lock.
INSERT INTO raw_contexts (digest, format, body)
SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) AS new (digest, format, body)
WHERE NOT EXISTS (SELECT FROM raw_contexts WHERE digest = new.digest)
ORDER BY digest COLLATE "C"
ON CONFLICT DO NOTHING
RETURNING digest;

-- name: context_ids
SELECT digest, id FROM raw_contexts WHERE digest = ANY($1);

-- name: known_manifests
SELECT digest FROM manifests WHERE digest = ANY($1);

-- name: add_operations
INSERT INTO operations (slug, digest, name, family)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
ON CONFLICT DO NOTHING;

-- name: add_authors
INSERT INTO authors SELECT * FROM unnest($1::text[]) ON CONFLICT DO NOTHING;

-- name: run_ids
SELECT digest, id FROM runs WHERE digest = ANY($1);

-- name: add_raw_records
INSERT INTO raw_records AS known (
    source, scope, key, fingerprint, listing, provisional, origin, first_fetched_at,
    last_fetched_at, context_id, body, run_id, skip_reason, skip_detail, holder, score, twin,
    source_rank
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::uuid[], $5::text[], $6::boolean[], $7::text[],
    $8::timestamptz[], $9::timestamptz[], $10::integer[], $11::bytea[], $12::uuid[], $13::text[],
    $14::text[], $15::text[], $16::float8[], $17::text[], $18::integer[]
)
ON CONFLICT (source, scope, key, fingerprint) DO UPDATE SET
    first_fetched_at = least(known.first_fetched_at, excluded.first_fetched_at),
    last_fetched_at = greatest(known.last_fetched_at, excluded.last_fetched_at),
    origin = CASE WHEN excluded.last_fetched_at > known.last_fetched_at
        THEN excluded.origin ELSE known.origin END;

-- name: add
INSERT INTO receipts SELECT unnest($1::uuid[]) ORDER BY 1 ON CONFLICT DO NOTHING;

-- name: known
SELECT fingerprint FROM receipts WHERE fingerprint = ANY($1);
