-- name: totals
SELECT
    coalesce(sum(run_count), 0) AS runs,
    count(*) AS groups,
    (SELECT count(DISTINCT slug) FROM operations) AS operations,
    (SELECT count(*) FROM runs WHERE evidence IN ('verified', 'replicated')) AS verified
FROM groups;

-- name: author_totals
SELECT
    count(*) AS runs,
    count(DISTINCT operation) AS operations,
    count(*) FILTER (WHERE id IN (SELECT leader_id FROM groups)) AS leads,
    count(*) FILTER (WHERE evidence IN ('verified', 'replicated')) AS verified,
    array_agg(DISTINCT source) AS sources,
    min(observed_at) AS first_observed_at,
    max(observed_at) AS last_observed_at
FROM runs WHERE author = $1;
