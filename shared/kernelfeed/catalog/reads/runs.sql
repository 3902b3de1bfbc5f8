-- name: starting_with
SELECT * FROM ranked_runs WHERE digest >= $1 AND digest < $1 || 'g' ORDER BY digest LIMIT $2;

-- name: detail
-- One round trip for a run that has no rerun and no attestation, as nearly all do.
SELECT
    ranked_runs.*,
    (SELECT body FROM manifests WHERE digest = ranked_runs.digest) AS run_body,
    (SELECT body FROM manifests WHERE digest = groups.protocol_digest) AS protocol_body,
    (SELECT body FROM manifests WHERE digest = groups.environment_digest) AS environment_body,
    ARRAY(
        SELECT (source, origin, first_fetched_at, last_fetched_at, body)
        FROM raw_records WHERE run_id = ranked_runs.id ORDER BY last_fetched_at DESC LIMIT 20
    ) AS provenance,
    (
        SELECT count(*) FROM attestations WHERE run_id = ranked_runs.id AND hidden_at IS NULL
    ) AS attestation_count,
    EXISTS (
        -- The collation is that of the index.
        SELECT FROM reruns
        WHERE claim = ranked_runs.id OR reruns.runs @> ARRAY[ranked_runs.digest COLLATE "default"]
    ) AS has_reruns
FROM ranked_runs JOIN groups ON groups.id = ranked_runs.group_id
WHERE ranked_runs.id = $1;
