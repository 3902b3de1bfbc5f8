-- name: lock_groups
-- The lock keeps two rankers from interleaving on one group.
SELECT id, key, gpu, metric, comparison, size, leader_id, announced_id FROM groups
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
-- $3 has the floors of all the groups $1, each group's after as many as $2 says, and $4 of them.
WITH ranked (id, start, count) AS (
    SELECT * FROM unnest($1::integer[], $2::integer[], $4::integer[])
), surplus AS (
    DELETE FROM tie_floors USING ranked
    WHERE group_id = ANY($1) AND group_id = id AND ranks_before >= count
)
INSERT INTO tie_floors (group_id, ranks_before, floors)
SELECT id, before, ($3::float8[])[start + before + 1 : start + least(before + 200, count)]
FROM ranked, generate_series(0, count - 1, 200) AS before
ON CONFLICT (group_id, ranks_before) DO UPDATE SET floors = excluded.floors
WHERE tie_floors.floors <> excluded.floors;

-- name: values
-- From the index alone. Times are seconds, which cost a fraction of what timestamps do to read.
SELECT group_id, array_agg(value), array_agg(date_part('epoch', observed_at))
FROM (
    SELECT group_id, value, observed_at FROM runs WHERE group_id = ANY($1) AND eligible
    ORDER BY group_id, value, observed_at
) AS ranked
GROUP BY group_id;

-- name: intervals
SELECT group_id, array_agg(value), array_agg(date_part('epoch', observed_at)),
    array_agg(low), array_agg(high)
FROM runs WHERE group_id = ANY($1) AND eligible GROUP BY group_id;

-- name: record_ids
SELECT record.group_id, array_agg(id ORDER BY at)
FROM unnest($1::integer[], $2::float8[], $3::float8[]) AS record (group_id, value, at), LATERAL (
    SELECT id FROM runs
    WHERE group_id = record.group_id AND eligible
        AND value = record.value AND date_part('epoch', observed_at) = at
    ORDER BY observed_at, digest LIMIT 1
) AS run
GROUP BY record.group_id;

-- name: save_groups
-- $1 to $4 are as for floors, and give the records.
UPDATE groups SET
    comparison = ranked.comparison,
    run_count = run_count + added,
    size = ranked.size,
    records = ($3::uuid[])[start + 1 : start + count],
    -- A leader is not announced before it is published: while a change to it or to the old leader
    -- waits, the old one stays, and the round that takes that change announces both.
    leader_id = CASE
        WHEN EXISTS (
            SELECT FROM run_changes WHERE group_id = groups.id AND run_ids && ARRAY[leader, leader_id]
        ) THEN leader_id
        ELSE leader
    END
FROM (
    SELECT id, start, count, comparison, size, added, CASE WHEN count > 0 THEN ($3::uuid[])[start + count] END
    FROM unnest($1::integer[], $2::integer[], $4::integer[], $5::text[], $6::integer[], $7::integer[])
        AS given (id, start, count, comparison, size, added)
) AS ranked (id, start, count, comparison, size, added, leader)
WHERE groups.id = ANY($1) AND groups.id = ranked.id
RETURNING groups.id, leader_id;

-- name: save_announced
UPDATE groups SET announced_id = $2 WHERE id = $1;

-- name: has_native_run
-- One whose import was undone no longer decides how its group ties.
SELECT EXISTS (SELECT FROM runs WHERE group_id = $1 AND source_native AND authority >= 0);
