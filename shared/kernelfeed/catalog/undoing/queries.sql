-- name: imports
SELECT * FROM imports ORDER BY id DESC LIMIT $1;

-- name: import
SELECT * FROM imports WHERE id = $1::bigint;

-- name: mark_undone
UPDATE imports SET undone_at = now() WHERE id = $1;

-- name: last_change
SELECT coalesce(max(id), 0) FROM run_changes;

-- name: hand_over
-- What later imports repeated becomes the earliest one's. Gives each with its number of runs.
WITH heirs AS (
    SELECT content_key, min(later.id) AS heir
    FROM imports AS undone JOIN imports AS later ON later.id > undone.id AND later.kind = undone.kind
    JOIN repeats ON import_id = later.id, unnest(content_keys) AS content_key
    WHERE undone.id = $1 AND NOT undone.override AND later.undone_at IS NULL
    GROUP BY content_key
), records AS (
    UPDATE raw_records SET import_id = heir FROM heirs
    WHERE import_id = $1 AND raw_records.content_key = heirs.content_key
    RETURNING heir, run_id, source, scope
), annotated AS (
    UPDATE annotations SET import_id = heir FROM heirs
    WHERE import_id = $1 AND annotations.content_key = heirs.content_key
), bundles AS (
    UPDATE run_bundles SET import_id = heir FROM records JOIN runs ON runs.id = run_id
    WHERE import_id = $1 AND run_digest = digest
), notes AS (
    UPDATE attestations SET import_id = heir FROM records
    WHERE import_id = $1 AND attestations.run_id = records.run_id
), snapshots AS (
    UPDATE listing_snapshots AS snapshot SET import_id = heir FROM records
    WHERE import_id = $1 AND (snapshot.source, snapshot.scope) = (records.source, records.scope)
), forgotten AS (
    DELETE FROM repeats WHERE import_id = $1
)
SELECT heir, count(DISTINCT run_id) FROM records WHERE run_id IS NOT NULL GROUP BY heir ORDER BY heir;

-- name: disown_records
UPDATE raw_records SET authority = -1 WHERE import_id = $1 RETURNING run_id, source, scope, key;

-- name: drop_annotations
DELETE FROM annotations WHERE import_id = $1 RETURNING *;

-- name: drop_snapshots
-- Gives the rows that they may have missed.
WITH dropped AS (DELETE FROM listing_snapshots WHERE import_id = $1 RETURNING source, scope)
SELECT DISTINCT source, scope, key FROM raw_records
WHERE (source, scope) IN (SELECT * FROM dropped) AND authority >= 0;

-- name: drop_what_came_along
WITH keys AS (DELETE FROM import_keys WHERE import_id = $1),
    notes AS (DELETE FROM attestations WHERE import_id = $1)
DELETE FROM run_bundles WHERE import_id = $1 RETURNING run_digest;

-- name: run_ids
SELECT id FROM runs WHERE digest = ANY($1);

-- name: announced
SELECT unnest(run_ids), kind FROM run_changes WHERE id > $1 AND kind <> 'amended' ORDER BY id;

-- name: leaders
SELECT leader_id, next.id FROM groups
LEFT JOIN LATERAL (
    SELECT id FROM runs WHERE group_id = groups.id AND eligible
    ORDER BY value, observed_at, digest LIMIT 1
) AS next ON true
WHERE groups.id IN (SELECT group_id FROM run_changes WHERE id > $1)
    AND leader_id IS DISTINCT FROM next.id
ORDER BY size DESC, key;

-- name: spellings
-- With the sources at which each is an account's name.
SELECT author, ARRAY(
    SELECT DISTINCT source FROM runs
    WHERE runs.author = authors.author AND source <> 'kernelfeed' AND EXISTS (
        SELECT FROM raw_records WHERE run_id = runs.id AND (listing <> '' OR authority = 3)
    )
) AS accounts_at
FROM authors WHERE key = $1;

-- name: is_named
SELECT EXISTS (
    SELECT FROM reruns
    WHERE author = $1 OR position(convert_to(to_json($1::text)::text, 'UTF8') IN restricted) > 0
) OR EXISTS (SELECT FROM attestations WHERE author = $1);

-- name: erasure
SELECT * FROM erasures WHERE name_digest = $1;

-- name: save_erasure
WITH named AS (INSERT INTO authors (author, key) VALUES ($3, $4) ON CONFLICT DO NOTHING)
INSERT INTO erasures (name_digest, spared, pseudonym) VALUES ($1, $2, $3)
ON CONFLICT (name_digest) DO UPDATE SET spared = excluded.spared;

-- name: runs_that_may_name
SELECT id FROM runs WHERE author = ANY($1)
UNION
SELECT run_id FROM raw_records
WHERE run_id IS NOT NULL AND (
    EXISTS (SELECT FROM unnest($2::bytea[]) AS needle WHERE position(needle IN body) > 0)
    OR context_id IN (
        SELECT id FROM raw_contexts, unnest($2) AS needle WHERE position(needle IN body) > 0
    )
);

-- name: add_context
INSERT INTO raw_contexts (digest, format, body) VALUES ($1, $2, '') ON CONFLICT DO NOTHING;

-- name: replace_records
-- Gives the contexts that they had.
WITH before AS (SELECT DISTINCT context_id FROM raw_records WHERE run_id = ANY($1)), replaced AS (
    UPDATE raw_records SET
        body = new.body,
        context_id = (SELECT id FROM raw_contexts WHERE digest = $4)
    FROM unnest($1::uuid[], $2::uuid[], $3::bytea[]) AS new (run_id, fingerprint, body)
    WHERE (raw_records.run_id, raw_records.fingerprint) = (new.run_id, new.fingerprint)
)
SELECT * FROM before;

-- name: drop_unused_contexts
DELETE FROM raw_contexts WHERE id IN (
    SELECT unnest($1::integer[]) EXCEPT SELECT context_id FROM raw_records WHERE run_id IS NOT NULL
);

-- name: unlink_bundles
DELETE FROM run_bundles WHERE run_digest = ANY($1) RETURNING bundle_digest;

-- name: reruns
SELECT id, author, restricted, spec, log, bundle_digest AS outline,
    state IN ('queued', 'running') OR NOT coalesce(settled, true) AS under_way
FROM reruns LEFT JOIN signed_results ON rerun_id = id;

-- name: erase_reruns
-- What was signed holds the log. Its row stays, so that revoking its runner still undoes it.
WITH unsigned AS (UPDATE signed_results SET body = '' WHERE rerun_id = ANY($1))
UPDATE reruns SET
    author = CASE WHEN NOT private THEN $2 END, solution = NULL, log = NULL, restricted = NULL
WHERE id = ANY($1);

-- name: shared
-- Those of $1 that a run which is not among $2, or a rerun of somebody else's, points at.
SELECT bundle_digest FROM run_bundles WHERE bundle_digest = ANY($1)
UNION
SELECT log COLLATE "C" FROM reruns WHERE log = ANY($1)
UNION
SELECT found[1] COLLATE "C" FROM manifests,
    regexp_matches(encode(body, 'escape'), '"digest":"(sha256:[0-9a-f]+)"', 'g') AS found
WHERE kind = 'BenchmarkRun' AND position('"digest":' IN body) > 0 AND digest <> ALL($2)
    AND found[1] = ANY($1)
UNION
SELECT found[1] COLLATE "C" FROM manifests,
    regexp_matches(encode(body, 'escape'), '"contentDigest":"(sha256:[0-9a-f]+)"', 'g') AS found
WHERE kind = 'ImplementationRevision' AND position('"authors":' IN body) > 0
    AND found[1] = ANY($1) AND EXISTS (SELECT FROM artifacts WHERE digest = found[1] COLLATE "C");

-- name: delete_artifacts
WITH deleted AS (DELETE FROM artifacts WHERE digest = ANY($1) RETURNING digest),
    readers AS (DELETE FROM artifact_readers WHERE digest = ANY($1)),
    noted AS (
        UPDATE erasures SET artifacts = artifacts || ARRAY(SELECT digest FROM deleted)
        WHERE name_digest = $2
    )
SELECT count(*) FROM deleted;

-- name: named_owners
SELECT DISTINCT owner FROM raw_records WHERE right(owner, 1) = '"';

-- name: rename_owner
UPDATE raw_records SET owner = $2 WHERE owner = $1;

-- name: snapshots_that_may_name
SELECT source, scope, listing, fetched_at, entries FROM listing_snapshots
WHERE EXISTS (SELECT FROM unnest($1::bytea[]) AS needle WHERE position(needle IN entries) > 0);

-- name: rewrite_snapshot
UPDATE listing_snapshots SET entries = $5 WHERE (source, scope, listing, fetched_at) = ($1, $2, $3, $4);

-- name: manifests_that_may_name
SELECT digest, kind, body FROM manifests
WHERE kind IN ('SoftwareProject', 'ImplementationRevision')
    AND EXISTS (SELECT FROM unnest($1::bytea[]) AS needle WHERE position(needle IN body) > 0);

-- name: delete_manifest
DELETE FROM manifests WHERE digest = $1;

-- name: origins
SELECT DISTINCT origin FROM raw_records WHERE run_id = ANY($1);

-- name: erase_origins
UPDATE raw_records SET origin = 'erased' WHERE origin = ANY($1);

-- name: import_names
SELECT what FROM imports WHERE id IN (SELECT import_id FROM raw_records WHERE run_id = ANY($1));

-- name: erase_import_names
UPDATE imports SET what = 'erased' WHERE what = ANY($1);

-- name: skip_details
SELECT DISTINCT skip_detail FROM raw_records
WHERE skip_detail IS NOT NULL
    AND (source, scope, key) IN (SELECT source, scope, key FROM raw_records WHERE run_id = ANY($1));

-- name: erase_skip_details
UPDATE raw_records SET skip_detail = 'erased' WHERE run_id IS NULL AND skip_detail = ANY($1);

-- name: attesters
SELECT DISTINCT author FROM attestations;

-- name: erase_the_rest
WITH attested AS (UPDATE attestations SET author = $2 WHERE author = ANY($1)),
    listed AS (DELETE FROM authors WHERE author = ANY($1))
DELETE FROM dead_letters WHERE EXISTS (
    SELECT FROM unnest($3::bytea[]) AS needle
    WHERE position(needle IN content) > 0 OR position(needle IN replay_body) > 0
);

-- name: events_that_may_name
SELECT sequence, body FROM events
WHERE EXISTS (SELECT FROM unnest($1::bytea[]) AS needle WHERE position(needle IN body) > 0);

-- name: rewrite_event
UPDATE events SET body = $2 WHERE sequence = $1;

-- name: deliveries
SELECT id, body FROM deliveries WHERE body IS NOT NULL FOR UPDATE;

-- name: rewrite_delivery
UPDATE deliveries SET body = $2 WHERE id = $1 AND body IS NOT NULL;

-- name: pending_events
SELECT id, events FROM pending_events FOR UPDATE;

-- name: rewrite_pending
UPDATE pending_events SET events = $2 WHERE id = $1;

-- name: run_changes
SELECT id, data FROM run_changes WHERE data IS NOT NULL FOR UPDATE;

-- name: rewrite_change
UPDATE run_changes SET data = $2 WHERE id = $1;
