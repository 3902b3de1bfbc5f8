-- name: due_retries
-- A test event, whose sequence is zero, goes first.
SELECT id, sequence, attempts, created_at, body FROM deliveries
WHERE subscription_id = $1 AND state = 'pending' AND next_attempt_at <= now()
ORDER BY sequence, id LIMIT $2;

-- name: log_attempts
INSERT INTO deliveries (
    subscription_id, id, sequence, event_id, type, state, attempts, status, error,
    created_at, attempted_at, next_attempt_at, body
)
SELECT * FROM unnest(
    $1::uuid[], $2::uuid[], $3::bigint[], $4::uuid[], $5::text[], $6::text[], $7::integer[],
    $8::integer[], $9::text[], $10::timestamptz[], $11::timestamptz[], $12::timestamptz[],
    $13::bytea[]
)
ON CONFLICT (subscription_id, id) DO UPDATE SET
    (state, attempts, status, error, attempted_at, next_attempt_at, body) = (
        excluded.state, excluded.attempts, excluded.status, excluded.error,
        excluded.attempted_at, excluded.next_attempt_at, excluded.body
    );

-- name: lease
WITH chosen AS (
    SELECT id, retry_due FROM subscriptions, LATERAL (
        SELECT EXISTS (
            SELECT FROM deliveries
            WHERE subscription_id = subscriptions.id AND state = 'pending'
                AND next_attempt_at <= now()
        ) AS retry_due
    ) AS retries
    WHERE disabled_reason IS NULL AND resume_at <= now() AND leased_until <= now()
        AND id <> ALL($3)
        AND (position < (SELECT sequence FROM event_head) OR retry_due)
        AND key_id IN (SELECT id FROM api_keys WHERE revoked_at IS NULL)
    ORDER BY leased_until LIMIT $4
    FOR NO KEY UPDATE OF subscriptions SKIP LOCKED
)
UPDATE subscriptions SET lease = $1, leased_until = now() + $2::interval
FROM chosen WHERE subscriptions.id = chosen.id
RETURNING
    subscriptions.id, lease, url AS encrypted_url, format, filter, retry_due,
    array_remove(ARRAY[secret, CASE WHEN old_secret_until > now() THEN old_secret END], NULL)
        AS encrypted_secrets,
    replays, position, failures, last_success_at, resume_at, disabled_reason;

-- name: renew
UPDATE subscriptions SET leased_until = now() + $3::interval
WHERE (id, lease) IN (SELECT * FROM unnest($1::uuid[], $2::uuid[]));

-- name: release
-- A replay that was asked for during the lease wins.
UPDATE subscriptions SET
    position = CASE
        WHEN subscriptions.replays = batch.replays THEN batch.position ELSE subscriptions.position
    END,
    failures = batch.failures,
    last_success_at = batch.last_success_at,
    resume_at = batch.resume_at,
    disabled_reason = batch.disabled_reason,
    lease = NULL,
    leased_until = now()
FROM unnest(
    $1::uuid[], $2::uuid[], $3::integer[], $4::bigint[], $5::integer[], $6::timestamptz[],
    $7::timestamptz[], $8::text[]
) AS batch (id, lease, replays, position, failures, last_success_at, resume_at, disabled_reason)
WHERE (subscriptions.id, subscriptions.lease) = (batch.id, batch.lease)
RETURNING subscriptions.id;
