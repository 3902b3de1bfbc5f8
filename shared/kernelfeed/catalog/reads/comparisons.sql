-- name: conditions
SELECT operation_digest, workload_digest, protocol_digest, environment_digest, correctness_key,
    metric
FROM groups WHERE key = ANY($1);
