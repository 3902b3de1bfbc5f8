-- name: count
SELECT count(*) FROM subscriptions WHERE key_id = $1;

-- name: create
INSERT INTO subscriptions (id, key_id, url, format, description, filter, secret, position)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: read
SELECT
    id, url, format, description, filter, created_at,
    position, failures, last_success_at, disabled_reason,
    CASE WHEN old_secret_until > now() THEN old_secret_until END AS old_secret_until,
    (SELECT sequence FROM event_head) - position AS lag,
    (
        SELECT count(*) FROM deliveries
        WHERE subscription_id = subscriptions.id AND state = 'pending'
    ) AS pending
FROM subscriptions WHERE key_id = $1 AND id BETWEEN $2 AND $3 ORDER BY id LIMIT $4;

-- name: delete
DELETE FROM subscriptions WHERE id = $1;

-- name: delete_pending
DELETE FROM deliveries WHERE subscription_id = $1 AND state = 'pending';

-- name: rotate
UPDATE subscriptions
SET secret = $2, old_secret = secret, old_secret_until = now() + make_interval(secs => $3)
WHERE id = $1;

-- name: resume
UPDATE subscriptions SET
    position = coalesce($2, position),
    replays = replays + ($2 IS NOT NULL)::integer,
    disabled_reason = NULL,
    failures = 0,
    resume_at = now()
WHERE id = $1;

-- name: delete_replayed
-- The replay will send these, in their order.
DELETE FROM deliveries WHERE subscription_id = $1 AND state = 'pending' AND sequence > $2;

-- name: retry_now
UPDATE deliveries SET attempts = 0, next_attempt_at = now()
WHERE subscription_id = $1 AND state = 'pending';

-- name: end_pause
UPDATE subscriptions SET resume_at = now() WHERE id = $1;

-- name: queue
INSERT INTO deliveries (subscription_id, id, sequence, event_id, type, state, next_attempt_at, body)
VALUES ($1, $2, 0, $3, $4, 'pending', now(), $5) RETURNING *;

-- name: deliveries
SELECT * FROM deliveries
WHERE subscription_id = $1 AND id < $2 AND ($3::text IS NULL OR state = $3)
ORDER BY id DESC LIMIT $4;

-- name: delivery
SELECT * FROM deliveries WHERE subscription_id = $1 AND id = $2;
