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

-- name: verdicts
-- A result from an export may wait for ever for the run that it judges, and then does not count.
SELECT count(*) AS lag, extract(epoch FROM clock_timestamp() - min(received_at))::float8 AS age
FROM signed_results
WHERE NOT settled
    AND (claim_digest IS NULL OR EXISTS (SELECT FROM runs WHERE digest = claim_digest));
