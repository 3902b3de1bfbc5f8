-- name: lock_alone
SELECT pg_advisory_xact_lock(hashtextextended('annotations', 0));

-- name: lock_shared
SELECT pg_advisory_xact_lock_shared(hashtextextended('annotations', 0));

-- name: before_storing
SELECT greatest((SELECT max(last_pass_at) FROM sources), (SELECT max(started_at) FROM imports))
    > now() + interval '1 minute' AS clock_went_back,
    ARRAY(SELECT (name_digest, spared, pseudonym) FROM erasures) AS erasures;

-- name: add_erasure
INSERT INTO erasures (name_digest, spared, pseudonym, artifacts) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING;

-- name: drop_erased_artifacts
WITH gone AS (SELECT unnest(artifacts) AS digest FROM erasures),
    links AS (DELETE FROM run_bundles WHERE bundle_digest IN (SELECT * FROM gone) AND import_id = $1),
    readers AS (DELETE FROM artifact_readers WHERE digest IN (SELECT * FROM gone))
DELETE FROM artifacts WHERE digest IN (SELECT * FROM gone);

-- name: repair_times
-- A microsecond apart, so that they keep their order.
WITH stored (at) AS (
    SELECT last_fetched_at FROM raw_records UNION SELECT fetched_at FROM listing_snapshots
), sound AS (
    SELECT coalesce(max(at), now() - interval '1 day') AS last FROM stored WHERE at <= now()
), ahead AS (
    SELECT at, last + rank() OVER (ORDER BY at) * interval '1 microsecond' AS repaired
    FROM stored, sound WHERE at > now()
), records AS (
    UPDATE raw_records SET
        last_fetched_at = repaired,
        first_fetched_at = least(first_fetched_at, repaired),
        as_of = CASE WHEN as_of > repaired THEN repaired ELSE as_of END,
        saved_at = CASE WHEN saved_at > repaired THEN repaired ELSE saved_at END
    FROM ahead WHERE last_fetched_at = at
), snapshots AS (
    UPDATE listing_snapshots SET fetched_at = repaired FROM ahead WHERE fetched_at = at
), started AS (
    UPDATE imports SET started_at = now() WHERE started_at > now()
)
UPDATE sources SET
    last_pass_at = last,
    last_success_at = CASE WHEN last_success_at > now() THEN last ELSE last_success_at END
FROM sound WHERE last_pass_at > now();

-- name: import
SELECT * FROM imports WHERE token = $1;

-- name: add_import
INSERT INTO imports (token, kind, what, who, override) VALUES ($1, $2, $3, $4, $5) RETURNING *;

-- name: note_held_sources
WITH held AS (
    SELECT source, max(authority) AS authority FROM runs GROUP BY source
)
UPDATE imports SET
    had_runs = EXISTS (SELECT FROM held),
    held = ARRAY(SELECT source FROM held WHERE authority >= 0),
    followed = ARRAY(SELECT source FROM held WHERE authority >= 4)
WHERE id = $1 RETURNING *;

-- name: count_for_import
UPDATE imports SET added = added + $2, changed = changed + $3 WHERE id = $1;

-- name: held_runs
-- One that was undone is held as that, unless what was undone was itself a restore.
SELECT digest FROM runs WHERE digest = ANY($1) AND EXISTS (
    SELECT FROM raw_records LEFT JOIN imports ON imports.id = import_id
    WHERE run_id = runs.id AND import_id IS DISTINCT FROM $2
        AND (undone_at IS NULL OR (held IS NULL AND kind <> 'sample'))
);

-- name: held_rows
SELECT scope, key FROM raw_records
WHERE source = $1 AND scope = ANY($2) AND key = ANY($3)
    AND authority >= 0 AND import_id IS DISTINCT FROM $4;

-- name: held_results
-- Any key of a scope may supersede another, whichever source's file gave it.
SELECT DISTINCT wanted.* FROM unnest($2::text[], $3::text[]) AS wanted (scope, key)
JOIN raw_records ON raw_records.scope = wanted.scope AND listing = ''
WHERE $1::text IS NOT NULL AND authority >= 0 AND import_id IS DISTINCT FROM $4
    AND (raw_records.key = wanted.key OR '' IN (raw_records.key, wanted.key));

-- name: published_runs
SELECT digest FROM runs WHERE digest = ANY($1) AND authority >= 3;

-- name: add_annotations
INSERT INTO annotations (
    run_digest, fingerprint, retraction, accepted, disputed, superseded_by, bundle_digest,
    implementation_digest, attestations, exported, import_id, content_key
)
SELECT * FROM unnest(
    $1::text[], $2::uuid[], $3::text[], $4::boolean[], $5::boolean[], $6::text[], $7::text[],
    $8::text[], $9::bytea[], $10::boolean[], $11::integer[], $12::bigint[]
)
ON CONFLICT DO NOTHING;

-- name: due_annotations
-- An export that was cut off may have its runs brought by a later one.
SELECT annotations.*, successor.id AS successor, CASE
    WHEN (SELECT override FROM imports WHERE id = import_id) THEN true
    WHEN exported THEN NOT EXISTS (
        SELECT FROM raw_records AS record LEFT JOIN imports ON imports.id = record.import_id
        WHERE run_id = run.id AND record.authority >= 0
            AND (imports.held IS NULL OR imports.id < annotations.import_id)
    )
    ELSE run.authority IN (1, 3) AND coalesce(successor.source, run.source) = run.source
END AS permitted
FROM annotations
JOIN runs AS run ON run.digest = run_digest
LEFT JOIN runs AS successor ON successor.digest = annotations.superseded_by
WHERE NOT applied AND (run_digest = ANY($1) OR annotations.superseded_by = ANY($1))
    AND (annotations.superseded_by IS NULL OR successor.id IS NOT NULL)
    AND (run.authority >= 0 OR EXISTS (
        SELECT FROM raw_records WHERE run_id = run.id AND raw_records.import_id = annotations.import_id
    ))
ORDER BY run_digest, fingerprint;

-- name: mark_applied
-- $3 names what it changed.
UPDATE annotations SET
    applied = true,
    attestations = '',
    retraction = CASE WHEN 'retraction' = ANY($3) THEN retraction END,
    accepted = 'accepted' = ANY($3),
    disputed = 'disputed' = ANY($3)
WHERE (run_digest, fingerprint) = ($1, $2);

-- name: drop_annotation
DELETE FROM annotations WHERE (run_digest, fingerprint) = ($1, $2);

-- name: drop_relayed_annotations
DELETE FROM annotations WHERE run_digest = ANY($1) AND NOT exported RETURNING *;

-- name: restore_attestation
INSERT INTO attestations
    (id, run_id, type, measured_ns, created_at, import_id, author, body, evidence_url, hardware)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT DO NOTHING;

-- name: lock_run
SELECT runs.*, body FROM runs JOIN manifests USING (digest) WHERE digest = $1
FOR NO KEY UPDATE OF runs;

-- name: records_of_runs
SELECT * FROM raw_records WHERE run_id = ANY($1) ORDER BY context_id;

-- name: contexts
SELECT id, format, body FROM raw_contexts WHERE id = ANY($1);

-- name: places_of_runs
SELECT DISTINCT source, scope, key, listing FROM raw_records WHERE run_id = ANY($1);

-- name: undone_runs
SELECT id FROM runs WHERE id = ANY($1)
    AND NOT EXISTS (SELECT FROM raw_records WHERE run_id = runs.id AND raw_records.authority >= 0);

-- name: unlisted_versions
-- Of the runs that are at home in these scopes.
SELECT scope, NOT provisional, last_fetched_at, fingerprint, key, listing, run_id, skip_reason,
    skip_detail, owner, score, twin, source_rank, authority, as_of, saved_at
FROM raw_records AS record
WHERE listing = '' AND scope = ANY($1) AND authority >= 0 AND scope = (
    SELECT scope FROM raw_records WHERE run_id = record.run_id AND authority >= 0
    ORDER BY listing = '', greatest(authority, 3) DESC, authority = 0, first_fetched_at, scope
    LIMIT 1
);

-- name: outside_word
-- What supersedes or withdraws a run from a file, besides its own file. First, an annotation.
SELECT older.id, newer.id, NULL, true
FROM annotations JOIN runs AS older ON older.digest = run_digest
JOIN runs AS newer ON newer.digest = annotations.superseded_by
WHERE applied AND (older.id = ANY($1) OR newer.id = ANY($1))
    AND least(older.authority, newer.authority) >= 0
    AND older.authority < 4 AND newer.authority < 4
UNION ALL
-- Then the source's own word on the result that it is a copy of. $2 has new labels, by id.
SELECT copy.id, own.id, skipped.skip_detail, false
FROM runs AS stored
CROSS JOIN jsonb_populate_record(stored, coalesce($2::jsonb -> stored.id::text, '{}')) AS copy
LEFT JOIN LATERAL (
    SELECT id FROM runs WHERE id IN (SELECT * FROM originals_of(copy))
    ORDER BY superseded_by IS NOT NULL, digest LIMIT 1
) AS own ON true
LEFT JOIN LATERAL (
    SELECT skip_detail FROM raw_records
    WHERE run_id IS NULL AND source = copy.source AND authority >= 4
        AND key = split_part(copy.external_id, '/', -1) AND skip_reason <> 'UNFINISHED'
    ORDER BY authority DESC, last_fetched_at DESC LIMIT 1
) AS skipped ON true
WHERE stored.id = ANY($1) AND stored.authority < 4
    AND (own.id IS NOT NULL OR skipped.skip_detail IS NOT NULL)
ORDER BY 4, 2;

-- name: scopes_of_copies
-- Of runs from files that a source has now given itself in these groups, or skipped by these keys.
SELECT scope FROM raw_records WHERE listing = '' AND run_id IN (
    SELECT id FROM runs AS copy
    WHERE group_id = ANY($1) AND authority BETWEEN 0 AND 3 AND EXISTS (SELECT FROM originals_of(copy))
    UNION ALL
    SELECT id FROM runs
    WHERE lower(split_part(external_id, '/', -1)) = ANY($2) AND authority BETWEEN 0 AND 3
);

-- name: scopes_near
-- Of runs from files that these runs, or rows with these keys, may have had a say in.
SELECT scope FROM raw_records WHERE listing = '' AND run_id IN (
    SELECT id FROM runs
    WHERE group_id IN (SELECT group_id FROM runs WHERE id = ANY($1)) AND authority BETWEEN 0 AND 3
        AND (superseded_by = ANY($1) OR supersedes = ANY($1))
    UNION ALL
    SELECT id FROM runs
    WHERE lower(split_part(external_id, '/', -1)) = ANY($2) AND authority BETWEEN 0 AND 3
);

-- name: forget_corrected
DELETE FROM import_keys WHERE result = ANY($1) AND import_id IS DISTINCT FROM $2;

-- name: manifest
SELECT body FROM manifests WHERE digest = $1;

-- name: operations
SELECT slug, name, body FROM operations JOIN manifests USING (digest)
WHERE slug = $1 ORDER BY created_at, digest;

-- name: known_runs
SELECT digest, authority < 0 AS undone FROM runs WHERE digest = ANY($1);

-- name: live_results
SELECT scope, key, provisional, digest FROM raw_records JOIN runs ON runs.id = run_id
WHERE listing = '' AND scope = ANY($1) AND raw_records.authority >= 0 AND superseded_by IS NULL;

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

-- name: with_provisional
SELECT wanted.* FROM unnest($1::text[], $2::text[]) AS wanted (source, scope), LATERAL (
    SELECT FROM raw_records WHERE (source, scope) = (wanted.source, wanted.scope) AND provisional
    LIMIT 1
) AS one;

-- name: keys_not_owned_by
SELECT key FROM raw_records WHERE source = $1 AND scope = $2 AND owner <> ALL($3);

-- name: versions
SELECT source, scope, NOT provisional, last_fetched_at, fingerprint, key, listing, run_id,
    skip_reason, skip_detail, owner, score, twin, source_rank, authority, as_of, saved_at
FROM raw_records WHERE source = $1 AND scope = $2 AND authority >= 0;

-- name: versions_by_key
-- OFFSET keeps it to the index, whatever the statistics of a growing table say.
SELECT source, scope, NOT provisional, last_fetched_at, fingerprint, key, listing, run_id,
    skip_reason, skip_detail, owner, score, twin, source_rank, authority, as_of, saved_at
FROM unnest($1::text[], $2::text[], $3::text[]) AS wanted (its_source, its_scope, its_key), LATERAL (
    SELECT * FROM raw_records
    WHERE (source, scope, key) = (its_source, its_scope, its_key) AND authority >= 0 OFFSET 0
) AS record;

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
    source_rank, authority, as_of, saved_at, import_id, content_key
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::uuid[], $5::text[], $6::boolean[], $7::text[],
    $8::timestamptz[], $9::timestamptz[], $10::integer[], $11::bytea[], $12::uuid[], $13::text[],
    $14::text[], $15::text[], $16::float8[], $17::text[], $18::integer[], $19::smallint[],
    $20::timestamptz[], $21::timestamptz[], $22::integer[], $23::bigint[]
)
ON CONFLICT (source, scope, key, fingerprint) DO UPDATE SET
    first_fetched_at = least(known.first_fetched_at, excluded.first_fetched_at),
    last_fetched_at = greatest(known.last_fetched_at, excluded.last_fetched_at),
    origin = CASE WHEN excluded.last_fetched_at > known.last_fetched_at
        THEN excluded.origin ELSE known.origin END,
    authority = greatest(known.authority, excluded.authority),
    as_of = excluded.as_of,
    saved_at = excluded.saved_at,
    skip_detail = excluded.skip_detail,
    import_id = excluded.import_id,
    content_key = excluded.content_key
-- A file that comes again stays its first import's, unless that was undone.
WHERE excluded.import_id IS NULL OR excluded.import_id = known.import_id OR known.authority < 0;

-- name: add_import_keys
INSERT INTO import_keys (fingerprint, result, import_id)
SELECT *, $3::integer FROM unnest($1::uuid[], $2::text[]) ORDER BY 1 ON CONFLICT DO NOTHING;

-- name: add_repeats
INSERT INTO repeats (import_id, content_keys) VALUES ($1, $2);

-- name: known_import_keys
SELECT fingerprint FROM import_keys WHERE fingerprint = ANY($1);

-- name: snapshots
SELECT listing_snapshots.*
FROM unnest($1::text[], $2::text[]) AS wanted (source, scope) JOIN listing_snapshots USING (source, scope);

-- name: vanished_owners
SELECT owner, score FROM raw_records JOIN runs ON runs.id = run_id
WHERE (raw_records.source, scope, listing) = ($1, $2, $3) AND withdrawal = $4;

-- name: add_snapshot
INSERT INTO listing_snapshots (source, scope, listing, fetched_at, entries, accept_losses, import_id)
VALUES ($1, $2, $3, $4, $5, $6, $7);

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
