-- name: last
SELECT sequence FROM event_head;

-- name: kept
SELECT coalesce((SELECT min(sequence) - 1 FROM events), sequence), sequence FROM event_head;

-- name: after
SELECT sequence, body FROM events WHERE sequence > $1 ORDER BY sequence LIMIT $2;

-- name: bodies
SELECT sequence, body FROM events WHERE sequence = ANY($1);

-- name: group_key
SELECT key FROM groups WHERE id = $1;
