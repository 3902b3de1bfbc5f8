-- name: by_ids
SELECT * FROM ranked_runs WHERE id = ANY($1) ORDER BY id DESC;

-- name: among_all
SELECT id FROM runs WHERE {where} ORDER BY id DESC LIMIT $1;

-- name: among_few
-- One of the terms has an index that leaves few runs, so find them all before sorting.
WITH few AS MATERIALIZED (SELECT id FROM ranked_runs WHERE {where})
SELECT id FROM few ORDER BY id DESC LIMIT $1;

-- name: count_up_to
SELECT count(*) FROM (SELECT FROM runs WHERE {where} LIMIT $1) AS some_runs;

-- name: partitions
-- Those that pass, by which of the words they lack.
SELECT
    ARRAY(
        SELECT word FROM unnest($1::text[]) AS word
        WHERE strpos(lower((operation || ' ' || gpu) COLLATE "default"), word) = 0
    ) AS lacking,
    array_agg(id ORDER BY id DESC) AS ids,
    count(*)::float8 / (SELECT count(*) FROM partitions) AS share
FROM partitions WHERE {where} GROUP BY 1;

-- name: authors
SELECT array_agg(author) AS names, count(*)::float8 / (SELECT count(*) + 1 FROM authors) AS share
FROM authors
WHERE {where} AND NOT EXISTS (
    SELECT FROM unnest($1::text[]) AS word WHERE strpos(lower(author COLLATE "default"), word) = 0
);

-- name: by_partition
-- `ANY` in place of `=` keeps Postgres from taking the order from the primary key of all runs.
WITH chosen AS MATERIALIZED (
    SELECT id AS its_partition, coalesce(
        CASE WHEN $5::bigint IS NOT NULL THEN tie_floor(group_id, $5 + 1) END, 'Infinity'
    ) AS ceiling
    FROM partitions WHERE id = ANY($2)
)
SELECT id FROM chosen, LATERAL (
    SELECT id FROM runs WHERE partition_id = ANY(ARRAY[its_partition]) AND id > $3 AND id < $4 AND {where}
    ORDER BY partition_id DESC, id DESC LIMIT $1
) AS newest
ORDER BY id DESC LIMIT $1;

-- name: by_rank
-- The first ranks hold few runs. `OFFSET 0` makes Postgres find those before it looks at their ids.
WITH chosen AS MATERIALIZED (
    SELECT
        id AS its_partition,
        group_id AS its_group,
        coalesce(tie_floor(group_id, $5::bigint + 1), 'Infinity') AS ceiling
    FROM partitions WHERE id = ANY($2)
)
SELECT id FROM chosen, LATERAL (
    SELECT id, partition_id FROM runs WHERE group_id = its_group AND {where} OFFSET 0
) AS best
WHERE partition_id = its_partition AND id > $3 AND id < $4
ORDER BY id DESC LIMIT $1;

-- name: by_author
SELECT id FROM unnest($2::text[]) AS name, LATERAL (
    SELECT id FROM runs WHERE author = ANY(ARRAY[name]) AND id > $3 AND id < $4 AND {where}
    ORDER BY author DESC, id DESC LIMIT $1
) AS newest
ORDER BY id DESC LIMIT $1;

-- name: gpus
SELECT DISTINCT gpu FROM partitions;
