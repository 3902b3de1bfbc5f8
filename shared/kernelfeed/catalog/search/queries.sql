-- name: among_all
SELECT {place} FROM runs WHERE {where} AND {after} ORDER BY {order} LIMIT $1;

-- name: among_few
-- One of the terms has an index that leaves few runs, so find them all before sorting.
WITH few AS MATERIALIZED (
    SELECT id, observed_at, eligible, value, metric, rank, group_size FROM ranked_runs AS runs
    WHERE {where}
)
SELECT {place} FROM few WHERE {after} ORDER BY {order} LIMIT $1;

-- name: count_up_to
SELECT count(*) FROM (SELECT FROM runs WHERE {where} LIMIT $1) AS some_runs;

-- name: partitions
SELECT partitions.id, group_id, key, partitions.operation, source, size,
    operation_digest, workload_digest, environment_digest
FROM partitions JOIN groups ON groups.id = group_id WHERE {where} ORDER BY partitions.id DESC;

-- name: authors
SELECT array_agg(author) AS names, count(*)::float8 / (SELECT count(*) + 1 FROM authors) AS share,
    (SELECT count(*) FROM partitions) AS partitions
FROM authors WHERE {where};

-- name: within_ranks
-- From rank $3 to rank $4. `OFFSET 0` makes Postgres find those before it sorts them.
WITH chosen AS MATERIALIZED (
    SELECT
        partitions.id AS its_partition,
        group_id AS its_group,
        CASE WHEN $3::bigint = 1 THEN '-Infinity' ELSE tie_floor(group_id, $3) END AS floor,
        coalesce(tie_floor(group_id, $4::bigint + 1), 'Infinity') AS ceiling
    FROM partitions JOIN groups ON groups.id = group_id WHERE partitions.id = ANY($2) AND size >= $3
)
SELECT {place} FROM chosen, LATERAL (
    SELECT id, partition_id, observed_at, eligible, rank, group_size FROM ranked_runs AS runs
    WHERE group_id = its_group AND eligible AND value >= floor AND value < ceiling AND {where}
    OFFSET 0
) AS best
WHERE partition_id = its_partition AND {after} ORDER BY {order} LIMIT $1;

-- name: fastest
-- After the time $4 and the id $5.
WITH chosen AS MATERIALIZED (
    SELECT
        partitions.id AS its_partition,
        group_id AS its_group,
        {nanoseconds} AS unit,
        coalesce(
            CASE WHEN $3::bigint IS NOT NULL THEN tie_floor(group_id, $3 + 1) END, 'Infinity'
        ) AS ceiling
    FROM partitions JOIN groups ON groups.id = group_id WHERE partitions.id = ANY($2)
)
SELECT value * unit, id FROM chosen, LATERAL (
    SELECT id, value FROM runs
    WHERE group_id = its_group AND eligible AND (partition_id = its_partition) IS TRUE
        AND value >= $4::float8 / unit * (1 - 1e-9) AND value < ceiling
        AND (value * unit, id) > ($4, $5) AND {where}
    ORDER BY value, id LIMIT $1
) AS best
WHERE unit IS NOT NULL ORDER BY 1, 2 LIMIT $1;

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

-- name: operations
-- Those whose letters hold any of the patterns. A name keeps its slug when its definition changes.
SELECT DISTINCT ON (slug) slug, name, family, models FROM operations
WHERE $1::text[] IS NULL OR replace(words, ' ', '') LIKE ANY($1)
ORDER BY slug, created_at DESC;

-- name: words
SELECT DISTINCT word FROM operations, string_to_table(words, ' ') AS word WHERE left(word, 1) = ANY($1);

-- name: authors_with
SELECT part, array_agg(author) FROM authors, unnest($1::text[]) AS part
WHERE strpos(key, part COLLATE "C") > 0 GROUP BY part;

-- name: authors_of
SELECT name FROM unnest($1::text[]) AS name WHERE EXISTS (
    SELECT FROM runs WHERE author = name COLLATE "C"
        AND partition_id = ANY(ARRAY(SELECT id FROM partitions WHERE operation = ANY($2)))
) GROUP BY name;

-- name: groups
SELECT partitions.id, group_id, key, partitions.operation, source, size,
    operation_digest, workload_digest, environment_digest
FROM partitions JOIN groups ON groups.id = group_id WHERE partitions.operation = ANY($1) AND size > 0;

-- name: group_of
SELECT group_id FROM runs WHERE id = $1;

-- name: manifests
SELECT digest, body FROM manifests WHERE digest = ANY($1);

-- name: having
SELECT wanted AS id FROM unnest($1::integer[]) AS wanted
WHERE EXISTS (SELECT FROM runs WHERE group_id = wanted AND eligible AND {where});

-- name: failing
SELECT id FROM runs WHERE id = ANY($1) AND ({where}) IS NOT TRUE;

-- name: best_runs
-- A few of the fastest, in case they tie. Code that is here comes before code that is elsewhere.
WITH best AS MATERIALIZED (
    SELECT id, role, place FROM unnest($1::integer[]) AS wanted, LATERAL (
        (
            SELECT id, 'fastest' AS role, 1 AS place FROM runs
            WHERE group_id = wanted AND eligible AND {where} ORDER BY value, observed_at LIMIT 3
        ) UNION ALL (
            SELECT id, 'verified', 2 FROM runs
            WHERE group_id = wanted AND eligible AND {where}
                AND evidence IN ('verified', 'replicated')
            ORDER BY value, observed_at LIMIT 1
        ) UNION ALL (
            SELECT id, 'code', 3 FROM runs
            WHERE group_id = wanted AND eligible AND {where} AND {here}
            ORDER BY value, observed_at LIMIT 1
        ) UNION ALL (
            SELECT id, 'code', 4 FROM runs
            WHERE group_id = wanted AND eligible AND {where} AND {code}
            ORDER BY value, observed_at LIMIT 1
        )
    ) AS runs
)
SELECT ranked_runs.*, role FROM best JOIN ranked_runs USING (id)
ORDER BY group_id, place, value, observed_at, digest;

-- name: with_code
SELECT id FROM runs WHERE id = ANY($1) AND {where};
