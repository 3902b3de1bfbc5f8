-- name: claim
SELECT ranked_runs.*,
    (SELECT body FROM manifests WHERE digest = groups.operation_digest) AS operation_body,
    (SELECT body FROM manifests WHERE digest = groups.workload_digest) AS workload_body
FROM ranked_runs JOIN groups ON groups.id = group_id
WHERE ranked_runs.id = $1 OR ranked_runs.digest = $2;
