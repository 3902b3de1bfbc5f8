-- name: reruns_in_flight
SELECT state, count(*), extract(epoch FROM now() - min(created_at))::float8 AS age
FROM reruns WHERE state IN ('queued', 'running') GROUP BY state;

-- name: reruns_ended
-- Rejections are forgotten in time, so they would make a counter fall.
SELECT coalesce(verdict, state) AS outcome, count(*) FROM reruns
WHERE state IN ('finished', 'cancelled', 'failed') GROUP BY 1;

-- name: deliveries_ended
SELECT state, count(*) FROM deliveries
WHERE state <> 'pending' AND attempted_at > now() - interval '1 minute' GROUP BY state;

-- name: webhooks
SELECT
    count(*) FILTER (WHERE disabled_reason IS NULL AND failures = 0) AS active,
    count(*) FILTER (WHERE disabled_reason IS NULL AND failures > 0) AS failing,
    count(*) FILTER (WHERE disabled_reason IS NOT NULL) AS disabled,
    -- An endpoint that fails is behind through no fault of ours.
    coalesce(
        events_since(min(position) FILTER (WHERE disabled_reason IS NULL AND failures = 0)), 0
    ) AS lag,
    (SELECT count(*) FROM deliveries WHERE state = 'pending') AS pending
FROM subscriptions WHERE key_id IN (SELECT id FROM api_keys WHERE revoked_at IS NULL);

-- name: counts
SELECT
    coalesce(sum(run_count), 0) AS runs,
    coalesce(sum(size), 0) AS ranked_runs,
    count(*) AS groups,
    (SELECT count(DISTINCT slug) FROM operations) AS operations,
    (SELECT sequence FROM event_head) AS events,
    (SELECT count(*) FROM dead_letters WHERE replayed_at IS NULL) AS dead_letters,
    (
        SELECT count(*) FROM runs
        WHERE ((implausible AND NOT accepted) OR disputed)
            AND withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
    ) AS awaiting_review
FROM groups;

-- name: skipped
-- Records whose newest version does not count.
SELECT skip_reason, count(*) FROM raw_records AS skipped
WHERE run_id IS NULL AND NOT EXISTS (
    SELECT FROM raw_records AS newer
    WHERE (newer.source, newer.scope, newer.key) = (skipped.source, skipped.scope, skipped.key)
        AND newer.last_fetched_at > skipped.last_fetched_at
)
GROUP BY skip_reason ORDER BY skip_reason;

-- name: sources
SELECT name, reason IS NOT NULL AS failing, reason, notice, last_pass_at, last_success_at
FROM sources ORDER BY name;
