-- name: totals
SELECT
    coalesce(sum(run_count), 0) AS runs,
    count(*) AS groups,
    (SELECT count(DISTINCT slug) FROM operations) AS operations,
    (SELECT count(*) FROM runs WHERE evidence IN ('verified', 'replicated')) AS verified
FROM groups;
