-- name: any_drafts
SELECT EXISTS (SELECT FROM event_drafts);

-- name: lock_head
SELECT sequence FROM event_head FOR UPDATE;

-- name: take_drafts
-- The oldest, up to a number of events, and at least one row.
WITH waiting AS (
    SELECT id, sum(count) OVER (ORDER BY id) - count AS events_before
    FROM (SELECT id, count FROM event_drafts ORDER BY id LIMIT 1000) AS oldest
), taken AS (
    DELETE FROM event_drafts WHERE id IN (SELECT id FROM waiting WHERE events_before < $1)
    RETURNING id, drafts
)
SELECT drafts FROM taken ORDER BY id;

-- name: move_head
UPDATE event_head SET sequence = $1;
