-- name: csv_runs
SELECT * FROM ranked_runs ORDER BY id;

-- name: csv_standings
SELECT * FROM ranked_runs WHERE group_id = $1 AND eligible
ORDER BY rank, array_position($2::text[], evidence) DESC, observed_at DESC, id DESC;

-- name: runs_in_all
SELECT count(*) FROM runs;

-- name: total
SELECT (SELECT count(*) FROM manifests) + (SELECT count(*) FROM raw_records);

-- name: sources
SELECT source FROM credits UNION SELECT source FROM runs ORDER BY 1;

-- name: manifests
-- An operation comes once for each of its names.
SELECT digest, body, slug, name FROM manifests LEFT JOIN operations USING (digest)
WHERE kind <> 'BenchmarkRun';

-- name: artifacts
-- Only what a run points at: the bundle of a rerun that has given no run is its sender's own.
-- In a run's manifest, only a reference to an artifact has a key named `digest`.
-- Here and below, $1 says whether private code goes in.
SELECT digest, media_type, body, reader IS NOT NULL AS public
FROM artifacts LEFT JOIN (SELECT * FROM artifact_readers WHERE reader = 'everyone') AS open USING (digest)
WHERE ($1 OR reader IS NOT NULL) AND digest IN (
    SELECT bundle_digest FROM run_bundles JOIN runs ON runs.digest = run_digest
    UNION
    -- Their stored inputs.
    SELECT found[1] COLLATE "C" FROM artifacts,
        regexp_matches(encode(body, 'escape'), '"digest":"(sha256:[0-9a-f]+)"', 'g') AS found
    WHERE digest IN (SELECT bundle_digest FROM run_bundles) AND position('"digest":' IN body) > 0
    UNION
    SELECT found[1] COLLATE "C" FROM manifests,
        regexp_matches(encode(body, 'escape'), '"digest":"(sha256:[0-9a-f]+)"', 'g') AS found
    WHERE kind = 'BenchmarkRun' AND position('"digest":' IN body) > 0
);

-- name: runs
SELECT run.*, manifest.body,
    (SELECT digest FROM runs WHERE id = run.superseded_by) AS successor,
    (
        SELECT digest FROM run_bundles JOIN artifacts ON digest = bundle_digest
        WHERE run_digest = run.digest
            AND ($1 OR (digest, 'everyone') IN (SELECT digest, reader FROM artifact_readers))
    ) AS bundle,
    ARRAY(
        SELECT DISTINCT stored.digest
        FROM regexp_matches(encode(manifest.body, 'escape'), '"digest":"(sha256:[0-9a-f]+)"', 'g')
            AS found
        JOIN artifacts AS stored ON stored.digest = found[1] COLLATE "C"
        WHERE position('"digest":' IN manifest.body) > 0
            AND ($1 OR (stored.digest, 'everyone') IN (SELECT digest, reader FROM artifact_readers))
    ) AS artifacts,
    ARRAY(
        SELECT to_json(attestations)::text FROM attestations
        WHERE run_id = run.id AND hidden_at IS NULL ORDER BY id
    ) AS attestations
FROM ranked_runs AS run JOIN manifests AS manifest USING (digest)
ORDER BY run.id;

-- name: contexts
SELECT digest, format, body FROM raw_contexts
WHERE ($1 OR NOT private) AND id IN (SELECT context_id FROM raw_records WHERE run_id IS NOT NULL)
ORDER BY id;

-- name: records
-- A version that did not count comes only where it bears on a run: its own row's, or its twin's.
SELECT record.*, context.digest AS context, runs.digest AS run, observed_at
FROM raw_records AS record JOIN raw_contexts AS context ON context.id = context_id
JOIN runs ON runs.id = run_id
WHERE ($1 OR NOT private)
UNION ALL
SELECT record.*, NULL, NULL, saved_at FROM raw_records AS record
WHERE run_id IS NULL AND (source, scope, key) IN (
    SELECT source, scope, key FROM raw_records WHERE run_id IS NOT NULL
    UNION ALL
    SELECT source, scope, listed.key
    FROM raw_records AS listed JOIN raw_records AS provisional USING (source, scope, twin)
    WHERE provisional.provisional AND provisional.run_id IS NOT NULL
);

-- name: private_records
SELECT record.*, context.format, context.body AS context, runs.digest AS run, observed_at
FROM raw_records AS record JOIN raw_contexts AS context ON context.id = context_id
JOIN runs ON runs.id = run_id
WHERE private ORDER BY context_id;

-- name: has_private_code
SELECT EXISTS (SELECT FROM raw_contexts WHERE private) OR EXISTS (
    SELECT FROM run_bundles
    WHERE NOT EXISTS (SELECT FROM artifact_readers WHERE (digest, reader) = (bundle_digest, 'everyone'))
);

-- name: scopes
SELECT DISTINCT source, scope FROM listing_snapshots ORDER BY source, scope;

-- name: hidden
SELECT owner FROM raw_records WHERE source = $1 AND scope = $2
GROUP BY owner HAVING bool_or(skip_reason = $3) AND bool_and(run_id IS NULL);

-- name: erasures
SELECT name_digest, spared, pseudonym, artifacts FROM erasures ORDER BY erased_at;
