-- name: lock_groups
-- The lock keeps two rankers from interleaving on one group.
SELECT id, key, gpu, metric, comparison, leader_id FROM groups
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

-- name: contenders
SELECT value, observed_at, digest, low, high FROM runs WHERE group_id = $1 AND eligible;

-- name: save_group
-- A leader is not announced before it is published: while a change to it or to the old leader
-- waits, the old one stays, and the round that takes that change announces both.
WITH history AS (
    SELECT coalesce(array_agg(runs.id ORDER BY place), '{}') AS ids
    FROM unnest($6::text[]) WITH ORDINALITY AS record (digest, place) JOIN runs USING (digest)
)
UPDATE groups SET
    comparison = $2,
    run_count = run_count + $3,
    size = $4,
    tie_floors = $5,
    records = ids,
    leader_id = CASE
        WHEN EXISTS (
            SELECT FROM run_changes
            WHERE group_id = $1 AND run_ids && ARRAY[ids[cardinality(ids)], leader_id]
        ) THEN leader_id
        ELSE ids[cardinality(ids)]
    END
FROM history WHERE id = $1
RETURNING leader_id;
