-- name: outbox
SELECT count(*) AS lag, extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS age
FROM outbox;

-- name: ranking
SELECT
    coalesce(sum(cardinality(run_ids)), 0) AS lag,
    extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS age
FROM run_changes;

-- name: ordering
SELECT
    coalesce(sum(count), 0) AS lag,
    extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS age
FROM event_drafts;
