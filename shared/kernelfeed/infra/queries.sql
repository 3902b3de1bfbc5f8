-- name: create_key
INSERT INTO api_keys (id, name, secret_digest, scopes, rate_limit) VALUES ($1, $2, $3, $4, $5)
RETURNING *;

-- name: authenticate
SELECT * FROM api_keys WHERE secret_digest = $1 AND revoked_at IS NULL;

-- name: keys
SELECT * FROM api_keys ORDER BY id;

-- name: revoke_key
UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING *;

-- name: revoked_among
SELECT id FROM api_keys WHERE id = ANY($1) AND revoked_at IS NOT NULL;

-- name: keep_dead_letter
INSERT INTO dead_letters (
    fingerprint, origin, cause, content, replay_stream, replay_body, file, row_key, read_at
)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (fingerprint) DO UPDATE SET
    cause = excluded.cause,
    content = excluded.content,
    replay_body = excluded.replay_body,
    occurrences = dead_letters.occurrences + 1,
    last_seen_at = now(),
    read_at = greatest(dead_letters.read_at, excluded.read_at),
    replayed_at = NULL;

-- name: close_mended_rows
UPDATE dead_letters SET replayed_at = now()
WHERE replayed_at IS NULL AND row_key IS NOT NULL AND (
    SELECT max(last_fetched_at) FROM raw_records
    WHERE (source, scope, key) = (row_key[1], row_key[2], row_key[3])
) > read_at;

-- name: close_mended_files
UPDATE dead_letters SET replayed_at = now()
WHERE replayed_at IS NULL AND read_at < $2 AND starts_with(file || '/', $1 || '/');

-- name: dead_letters
SELECT id, origin, cause, length(content) AS size, occurrences, first_seen_at, last_seen_at,
    replayed_at
FROM dead_letters WHERE $1 OR replayed_at IS NULL ORDER BY id DESC LIMIT $2;

-- name: open_dead_letters
SELECT id FROM dead_letters WHERE replayed_at IS NULL ORDER BY id;

-- name: dead_letter
SELECT *, length(content) AS size FROM dead_letters WHERE id = $1::numeric;

-- name: mark_replayed
UPDATE dead_letters SET replayed_at = now() WHERE id = $1::numeric
RETURNING replay_stream, replay_body;

-- name: discard_dead_letters
DELETE FROM dead_letters WHERE id = ANY($1::numeric[]) RETURNING id;

-- name: add_to_outbox
INSERT INTO outbox (stream, body, traceparent) VALUES ($1, $2, $3);

-- name: any_in_outbox
SELECT EXISTS (SELECT FROM outbox WHERE stream <> ALL($1));

-- name: take_from_outbox
SELECT id, stream, body, traceparent FROM outbox
WHERE stream <> ALL($1) ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED;

-- name: forget_from_outbox
DELETE FROM outbox WHERE id = ANY($1);

-- name: webhook_secrets
SELECT id, url, secret, old_secret FROM subscriptions ORDER BY id FOR NO KEY UPDATE;

-- name: set_webhook_secrets
UPDATE subscriptions SET url = $2, secret = $3, old_secret = $4 WHERE id = $1;
