-- name: list
SELECT newest.*, totals.*
FROM (
    SELECT DISTINCT ON (slug) slug, digest, name, family FROM operations
    WHERE slug > $1 AND ($2::text IS NULL OR slug = $2)
        AND NOT EXISTS (
            SELECT FROM unnest($3::text[]) AS word WHERE strpos(slug || ' ' || family, word) = 0
        )
    ORDER BY slug, created_at DESC LIMIT $4
) AS newest, LATERAL (
    SELECT coalesce(sum(run_count), 0) AS run_count, count(*) AS group_count
    FROM operations JOIN groups ON operation_digest = operations.digest
    WHERE operations.slug = newest.slug
) AS totals
ORDER BY slug;

-- name: group_ids
SELECT id FROM operations JOIN groups ON operation_digest = operations.digest
WHERE slug = $1
-- Shorter titles first puts rows=8 before rows=128.
ORDER BY size DESC, length(workload), workload, gpu, key LIMIT $2 OFFSET $3;

-- name: busiest
SELECT operation, sum(run_count) AS runs FROM groups
GROUP BY operation ORDER BY runs DESC, operation LIMIT $1;
