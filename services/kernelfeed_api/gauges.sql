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
        (SELECT sequence FROM event_head)
        - min(position) FILTER (WHERE disabled_reason IS NULL AND failures = 0),
        0
    ) AS lag,
    (SELECT count(*) FROM deliveries WHERE state = 'pending') AS pending
FROM subscriptions WHERE key_id IN (SELECT id FROM api_keys WHERE revoked_at IS NULL);
