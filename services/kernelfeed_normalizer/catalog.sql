-- name: add_contexts
-- Here and for groups, NOT EXISTS keeps a known row from using up an id or waiting for a lock.
INSERT INTO raw_contexts (digest, format, body)
SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) AS new (digest, format, body)
WHERE NOT EXISTS (SELECT FROM raw_contexts WHERE digest = new.digest)
ORDER BY digest COLLATE "C"
ON CONFLICT DO NOTHING
RETURNING digest;

-- name: context_ids
SELECT digest, id FROM raw_contexts WHERE digest = ANY($1);

-- name: add_manifests
INSERT INTO manifests (digest, kind, body)
SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
ON CONFLICT DO NOTHING;

-- name: add_operations
INSERT INTO operations (slug, digest, name, family)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
ON CONFLICT DO NOTHING;

-- name: add_groups
INSERT INTO groups (
    key, operation, gpu, workload, protocol, operation_digest, workload_digest, protocol_digest,
    environment_digest, correctness_key, metric
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
    $9::text[], $10::text[], $11::text[]
) AS new (key)
WHERE NOT EXISTS (SELECT FROM groups WHERE key = new.key)
ORDER BY key COLLATE "C"
ON CONFLICT DO NOTHING;

-- name: group_ids
SELECT key, id FROM groups WHERE key = ANY($1);

-- name: run_ids
SELECT digest, id FROM runs WHERE digest = ANY($1);

-- name: add_runs
INSERT INTO runs (
    digest, id, group_id, source, external_id, operation, author, implementation, status, value,
    low, high, source_native, bound_ns, observed_at, implausible
)
SELECT * FROM unnest(
    $1::text[], $2::uuid[], $3::integer[], $4::text[], $5::text[], $6::text[], $7::text[],
    $8::text[], $9::text[], $10::float8[], $11::bigint[], $12::bigint[], $13::boolean[],
    $14::bigint[], $15::timestamptz[], $16::boolean[]
)
ON CONFLICT (digest) DO NOTHING
RETURNING digest;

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
