-- name: events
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

-- name: deliveries
WITH forgotten AS (
    DELETE FROM deliveries WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM deliveries WHERE state <> 'pending' AND attempted_at < now() - $1::interval
        LIMIT $2 FOR UPDATE SKIP LOCKED
    ))
    RETURNING 1
)
SELECT count(*) FROM forgotten;
