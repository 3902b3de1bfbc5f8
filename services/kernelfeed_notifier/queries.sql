-- name: forget_events
-- Only from the start, so that what is kept has no gap. The newest event always stays: the public
-- stream is refilled from it after a flush.
WITH oldest AS (
    SELECT sequence, time FROM events ORDER BY sequence LIMIT $2
), forgotten AS (
    DELETE FROM events WHERE sequence < (
        SELECT coalesce(min(sequence) FILTER (WHERE time >= now() - $1::interval), max(sequence))
        FROM oldest
    )
    RETURNING sequence
)
SELECT max(sequence) FROM forgotten;

-- name: forget_deliveries
WITH forgotten AS (
    DELETE FROM deliveries WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM deliveries WHERE state <> 'pending' AND attempted_at < now() - $1::interval
        LIMIT $2 FOR UPDATE SKIP LOCKED
    ))
    RETURNING 1
)
SELECT count(*) FROM forgotten;

-- name: any_pending
SELECT EXISTS (SELECT FROM pending_events) OR home IS DISTINCT FROM event_log_home() FROM event_head;

-- name: lock_head
SELECT sequence, home IS DISTINCT FROM event_log_home() AS restored FROM event_head FOR UPDATE;

-- name: add_gap
WITH gap AS (INSERT INTO event_gaps VALUES (int8range($1, $2, '(]')))
UPDATE event_head SET home = event_log_home();

-- name: take_pending
-- The oldest, up to a number of events, and at least one row.
WITH waiting AS (
    SELECT id, sum(count) OVER (ORDER BY id) - count AS events_before
    FROM (SELECT id, count FROM pending_events ORDER BY id LIMIT 1000) AS oldest
), taken AS (
    DELETE FROM pending_events WHERE id IN (SELECT id FROM waiting WHERE events_before < $1)
    RETURNING id, events
)
SELECT events FROM taken ORDER BY id;

-- name: move_head
UPDATE event_head SET sequence = $1;

-- name: take_events_to_redact
DELETE FROM events_to_redact RETURNING last_pending;

-- name: pending_until
SELECT id, events FROM pending_events WHERE id <= $1;

-- name: rewrite_pending
UPDATE pending_events SET events = $2 WHERE id = $1;

-- name: redacted
SELECT name, redact_reasons(body) FROM unnest($1::text[], $2::bytea[]) AS entry (name, body)
WHERE position('"reason":"' IN body) > 0 AND redact_reasons(body) <> body;
