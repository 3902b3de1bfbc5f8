-- name: lock_to_add
SELECT pg_advisory_xact_lock(hashtextextended('annotations', 0));

-- name: lock_to_apply
SELECT pg_advisory_xact_lock_shared(hashtextextended('annotations', 0));

-- name: add
INSERT INTO annotations (
    run_digest, fingerprint, retraction, accepted, disputed, superseded_by, bundle_digest,
    implementation_digest
)
SELECT * FROM unnest(
    $1::text[], $2::uuid[], $3::text[], $4::boolean[], $5::boolean[], $6::text[], $7::text[],
    $8::text[]
)
ON CONFLICT DO NOTHING;

-- name: take_due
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

-- name: decide
UPDATE runs SET (retraction, accepted, disputed, superseded_by) = ($2, $3, $4, $5) WHERE id = $1;

-- name: supersede
UPDATE runs SET supersedes = $2 WHERE id = $1 AND supersedes IS NULL;
