-- name: newest_of_changes
SELECT coalesce(max(id), 0) FROM run_changes;

-- name: changes_done
SELECT NOT EXISTS (SELECT FROM run_changes WHERE id <= $1);

-- name: newest_of_pending
SELECT coalesce(max(id), 0) FROM pending_events;

-- name: pending_done
SELECT NOT EXISTS (SELECT FROM pending_events WHERE id <= $1);

-- name: last_sequence
SELECT sequence FROM event_head;
