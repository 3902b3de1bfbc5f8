-- name: lock_groups
-- The lock keeps two rankers from interleaving on one group.
SELECT id, key, gpu, metric, comparison, leader_id, announced_id FROM groups
WHERE id = ANY(ARRAY(SELECT group_id FROM run_changes ORDER BY id LIMIT $1))
FOR NO KEY UPDATE SKIP LOCKED;

-- name: take_changes
-- The oldest, up to a number of runs, and at least one.
WITH waiting AS (
    SELECT id, sum(cardinality(run_ids)) OVER (ORDER BY id) - cardinality(run_ids) AS runs_before
    FROM (
        SELECT id, run_ids FROM run_changes WHERE group_id = ANY($1) ORDER BY id LIMIT 1000
    ) AS oldest
), taken AS (
    DELETE FROM run_changes WHERE id IN (SELECT id FROM waiting WHERE runs_before < $2) RETURNING *
)
SELECT * FROM taken ORDER BY id;

-- name: runs
SELECT * FROM runs WHERE id = ANY($1);

-- name: save_floors
WITH surplus AS (
    DELETE FROM tie_floors WHERE group_id = $1 AND ranks_before >= cardinality($2::float8[])
)
INSERT INTO tie_floors (group_id, ranks_before, floors)
SELECT $1, before, ($2)[before + 1 : before + 200]
FROM generate_series(0, cardinality($2) - 1, 200) AS before
ON CONFLICT (group_id, ranks_before) DO UPDATE SET floors = excluded.floors
WHERE tie_floors.floors <> excluded.floors;

-- name: values
-- From the index alone. Times are seconds, which cost a fraction of what timestamps do to read.
SELECT coalesce(array_agg(value), '{}'), coalesce(array_agg(date_part('epoch', observed_at)), '{}')
FROM (
    SELECT value, observed_at FROM runs WHERE group_id = $1 AND eligible ORDER BY value, observed_at
) AS ranked;

-- name: intervals
SELECT
    coalesce(array_agg(value), '{}'), coalesce(array_agg(date_part('epoch', observed_at)), '{}'),
    coalesce(array_agg(low), '{}'), coalesce(array_agg(high), '{}')
FROM runs WHERE group_id = $1 AND eligible;

-- name: record_ids
SELECT ARRAY(
    SELECT id FROM unnest($2::float8[], $3::float8[]) AS record (value, at), LATERAL (
        SELECT id FROM runs
        WHERE group_id = $1 AND eligible
            AND value = record.value AND date_part('epoch', observed_at) = at
        ORDER BY observed_at, digest LIMIT 1
    ) AS run
    ORDER BY at
);

-- name: save_group
UPDATE groups SET
    comparison = $2,
    run_count = run_count + $3,
    size = $4,
    records = $5,
    -- A leader is not announced before it is published: while a change to it or to the old leader
    -- waits, the old one stays, and the round that takes that change announces both.
    leader_id = CASE
        WHEN EXISTS (
            SELECT FROM run_changes WHERE group_id = $1 AND run_ids && ARRAY[$6::uuid, leader_id]
        ) THEN leader_id
        ELSE $6
    END
WHERE id = $1
RETURNING leader_id;

-- name: save_announced
UPDATE groups SET announced_id = $2 WHERE id = $1;

-- name: has_native_run
-- One whose import was undone no longer decides how its group ties.
SELECT EXISTS (SELECT FROM runs WHERE group_id = $1 AND source_native AND authority >= 0);
