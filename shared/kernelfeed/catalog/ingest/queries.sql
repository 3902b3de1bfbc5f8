-- name: lock_to_add_annotations
SELECT pg_advisory_xact_lock(hashtextextended('annotations', 0));

-- name: lock_to_apply_annotations
SELECT pg_advisory_xact_lock_shared(hashtextextended('annotations', 0));

-- name: add_annotations
INSERT INTO annotations (
    run_digest, fingerprint, retraction, accepted, disputed, superseded_by, bundle_digest,
    implementation_digest
)
SELECT * FROM unnest(
    $1::text[], $2::uuid[], $3::text[], $4::boolean[], $5::boolean[], $6::text[], $7::text[],
    $8::text[]
)
ON CONFLICT DO NOTHING;

-- name: take_due_annotations
WITH due AS (
    UPDATE annotations SET applied = true
    WHERE NOT applied AND (run_digest = ANY($1) OR superseded_by = ANY($1))
        AND EXISTS (SELECT FROM runs WHERE digest = run_digest)
        AND (
            superseded_by IS NULL
            OR (SELECT true FROM runs WHERE digest = annotations.superseded_by)
        )
    RETURNING *
)
SELECT *, (SELECT id FROM runs WHERE digest = due.superseded_by) AS successor
FROM due ORDER BY run_digest, fingerprint;

-- name: lock_run
SELECT runs.*, body,
    EXISTS (SELECT FROM raw_records WHERE run_id = id AND listing <> '') AS listed
FROM runs JOIN manifests USING (digest) WHERE digest = $1 FOR NO KEY UPDATE OF runs;

-- name: manifest
SELECT body FROM manifests WHERE digest = $1;

-- name: operations
SELECT slug, name, body FROM operations JOIN manifests USING (digest)
WHERE slug = $1 ORDER BY created_at, digest;

-- name: known_runs
SELECT digest FROM runs WHERE digest = ANY($1);

-- name: live_runs
SELECT key, digest FROM raw_records JOIN runs ON runs.id = run_id
WHERE raw_records.source = $1 AND scope = $2 AND key = ANY($3) AND superseded_by IS NULL;

-- name: runner
SELECT FROM runners WHERE public_key = $1 AND revoked_at IS NULL;

-- name: unsettled_results
-- One whose claim is missing waits for a later import.
SELECT FROM signed_results
WHERE NOT settled
    AND (claim_digest IS NULL OR EXISTS (SELECT FROM runs WHERE digest = claim_digest))
LIMIT 1;

-- name: has_provisional
SELECT EXISTS (SELECT FROM raw_records WHERE source = $1 AND scope = $2 AND provisional);

-- name: keys_not_owned_by
SELECT key FROM raw_records WHERE source = $1 AND scope = $2 AND owner <> ALL($3);

-- name: versions
SELECT NOT provisional, last_fetched_at, fingerprint, key, listing, run_id, skip_reason,
    skip_detail, owner, score, twin, source_rank
FROM raw_records WHERE source = $1 AND scope = $2;

-- name: add_contexts
-- NOT EXISTS keeps a known row from using up an id or waiting for a lock.
INSERT INTO raw_contexts (digest, format, body)
SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) AS new (digest, format, body)
WHERE NOT EXISTS (SELECT FROM raw_contexts WHERE digest = new.digest)
ORDER BY digest COLLATE "C"
ON CONFLICT DO NOTHING
RETURNING digest;

-- name: hide_contexts
UPDATE raw_contexts SET private = true WHERE digest = ANY($1);

-- name: context_ids
SELECT digest, id FROM raw_contexts WHERE digest = ANY($1);

-- name: add_raw_records
INSERT INTO raw_records AS known (
    source, scope, key, fingerprint, listing, provisional, origin, first_fetched_at,
    last_fetched_at, context_id, body, run_id, skip_reason, skip_detail, owner, score, twin,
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

-- name: add_import_keys
INSERT INTO import_keys SELECT unnest($1::uuid[]) ORDER BY 1 ON CONFLICT DO NOTHING;

-- name: known_import_keys
SELECT fingerprint FROM import_keys WHERE fingerprint = ANY($1);

-- name: snapshots
SELECT listing_snapshots.*
FROM unnest($1::text[], $2::text[]) AS wanted (source, scope) JOIN listing_snapshots USING (source, scope);

-- name: vanished_owners
SELECT owner, score FROM raw_records JOIN runs ON runs.id = run_id
WHERE (raw_records.source, scope, listing) = ($1, $2, $3) AND withdrawal = $4;

-- name: add_snapshot
INSERT INTO listing_snapshots (source, scope, listing, fetched_at, entries, accept_losses)
VALUES ($1, $2, $3, $4, $5, $6);

-- name: prune_snapshots
DELETE FROM listing_snapshots WHERE (source, scope, listing) = ($1, $2, $3) AND fetched_at <> ALL($4);

-- name: mark_snapshot_fault
UPDATE listing_snapshots SET fault = CASE WHEN fetched_at = $4 THEN $5::text END
WHERE (source, scope, listing) = ($1, $2, $3) AND (fault IS NOT NULL OR $5::text IS NOT NULL);

-- name: lock_source
INSERT INTO sources (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = excluded.name;

-- name: record_scrape
-- A report that arrives after a newer one changes nothing but the time of the last success.
UPDATE sources SET
    last_pass_at = greatest(last_pass_at, $2),
    last_success_at = greatest(last_success_at, CASE WHEN $3::text IS NULL THEN $2::timestamptz END),
    scrape_failure = CASE WHEN last_pass_at > $2 THEN scrape_failure ELSE $3 END,
    notice = CASE WHEN last_pass_at > $2 THEN notice ELSE $4 END
WHERE name = $1;

-- name: failure_reasons
SELECT reason AS announced,
    coalesce(scrape_failure, (SELECT min(fault) FROM listing_snapshots WHERE source = $1)) AS current
FROM sources WHERE name = $1;

-- name: announce_failure
UPDATE sources SET reason = $2 WHERE name = $1;

-- name: add_stats
INSERT INTO ingest_stats (scrape_id, message_id, counts, faults) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING;

-- name: stats_of_scrape
SELECT counts, faults FROM ingest_stats WHERE scrape_id = $1 ORDER BY created_at;

-- name: forget_old_stats
DELETE FROM ingest_stats WHERE created_at < now() - interval '1 day';
