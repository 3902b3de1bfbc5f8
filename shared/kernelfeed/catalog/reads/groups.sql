-- name: groups
SELECT key, operation, gpu, workload, protocol, comparison, metric, size, run_count, leader_id,
    operation_digest, workload_digest, protocol_digest, environment_digest, correctness_key
FROM groups WHERE id = ANY($1) ORDER BY size DESC, length(workload), workload, gpu, key;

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
-- $2 to $5 are the place of the last run shown. Every rank has a run, so a page spans few ranks.
SELECT * FROM ranked_runs
WHERE group_id = $1 AND eligible
    AND value >= (SELECT CASE WHEN $2 = 1 THEN '-Infinity' ELSE tie_floor($1, $2) END)
    AND value < (SELECT coalesce(tie_floor($1, $2 + $7 + 1), 'Infinity'))
    AND (
        $3::integer IS NULL OR rank > $2
        OR (array_position($6::text[], evidence), observed_at, id) < ($3, $4, $5)
    )
ORDER BY rank, array_position($6, evidence) DESC, observed_at DESC, id DESC
LIMIT $7;

-- name: best_by_author
-- As `standings`. A page lies between the ties of the last run shown and of the $7th best after it.
WITH best AS MATERIALIZED (
    SELECT author, min(value) AS value FROM runs WHERE group_id = $1 AND eligible GROUP BY author
), last AS (
    SELECT value FROM best WHERE value >= (SELECT tie_floor($1, $2 + 1))
    ORDER BY value OFFSET $7 LIMIT 1
), beyond AS (
    SELECT min(floor) AS value FROM tie_floors, unnest(floors) AS floor, last
    WHERE group_id = $1 AND floors[cardinality(floors)] > last.value AND floor > last.value
), shown AS (
    SELECT id FROM best, LATERAL (
        SELECT id FROM runs
        WHERE group_id = $1 AND eligible AND value = best.value AND author = best.author
        ORDER BY observed_at, digest LIMIT 1
    ) AS first
    WHERE value >= (SELECT CASE WHEN $2 = 1 THEN '-Infinity' ELSE tie_floor($1, $2) END)
        AND value < coalesce((SELECT value FROM beyond), 'Infinity')
)
SELECT * FROM ranked_runs
WHERE id = ANY(ARRAY(SELECT id FROM shown))
    AND (
        $3::integer IS NULL OR rank > $2
        OR (array_position($6::text[], evidence), observed_at, id) < ($3, $4, $5)
    )
ORDER BY rank, array_position($6, evidence) DESC, observed_at DESC, id DESC
LIMIT $7;

-- name: conditions
SELECT operation_digest, workload_digest, protocol_digest, environment_digest, correctness_key,
    metric
FROM groups WHERE key = ANY($1);
