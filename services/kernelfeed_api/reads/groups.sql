-- name: groups
SELECT key, operation, gpu, workload, protocol, comparison, metric, size, run_count, leader_id,
    operation_digest, workload_digest, protocol_digest, environment_digest, correctness_key
FROM groups WHERE id = ANY($1) ORDER BY size DESC, length(workload), workload, key;

-- name: workloads
SELECT key, workload FROM groups WHERE key = ANY($1);

-- name: records
SELECT records FROM groups WHERE id = $1;

-- name: last_records
SELECT ranked_runs.* FROM ranked_runs
WHERE id = ANY((SELECT records[cardinality(records) - $2 + 1:] FROM groups WHERE key = $1)::uuid[])
ORDER BY observed_at;

-- name: starting_with
SELECT id FROM groups WHERE key >= $1 AND key < $1 || 'g' ORDER BY key LIMIT $2;

-- name: standings
-- $2 to $5 are the place of the last run shown; $6 is how many ranks the page can span.
WITH ladder AS MATERIALIZED (
    SELECT key, gpu, metric, size,
        tie_floors[$2 : coalesce($2 + $6::integer, size)] AS floors,
        CASE WHEN $2 = 1 THEN '-Infinity' ELSE tie_floors[$2] END AS lowest,
        coalesce(tie_floors[$2 + $6::integer], 'Infinity') AS beyond
    FROM groups WHERE id = $1
), shown AS (
    SELECT *,
        $2 - 1 + greatest(1, width_bucket(value, (SELECT floors FROM ladder))) AS rank,
        array_position($8::text[], evidence) AS level
    FROM runs
    WHERE group_id = $1 AND eligible
        AND value >= (SELECT lowest FROM ladder) AND value < (SELECT beyond FROM ladder)
        AND (NOT $7 OR id IN (
            SELECT DISTINCT ON (author) id FROM runs WHERE group_id = $1 AND eligible
            ORDER BY author, value, observed_at, digest
        ))
)
SELECT shown.*, key AS comparison_key, gpu, metric, size AS group_size
FROM shown, ladder
WHERE $3::integer IS NULL OR rank > $2 OR (level, observed_at, id) < ($3, $4, $5)
ORDER BY rank, level DESC, observed_at DESC, id DESC
LIMIT $9;
