-- name: list
SELECT * FROM ranked_runs WHERE {where} ORDER BY id DESC LIMIT $1;

-- name: detail
SELECT
    ranked_runs.*,
    (SELECT body FROM manifests WHERE digest = ranked_runs.digest) AS run_body,
    (SELECT body FROM manifests WHERE digest = groups.protocol_digest) AS protocol_body,
    (SELECT body FROM manifests WHERE digest = groups.environment_digest) AS environment_body
FROM ranked_runs JOIN groups ON groups.id = ranked_runs.group_id
WHERE ranked_runs.id = $1;

-- name: provenance
SELECT source, origin, first_fetched_at, last_fetched_at, body AS record
FROM raw_records WHERE run_id = $1 ORDER BY last_fetched_at DESC LIMIT 20;
