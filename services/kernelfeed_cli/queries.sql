-- name: newest_of_changes
SELECT coalesce(max(id), 0) FROM run_changes;

-- name: changes_done
SELECT NOT EXISTS (SELECT FROM run_changes WHERE id <= $1);

-- name: newest_of_drafts
SELECT coalesce(max(id), 0) FROM event_drafts;

-- name: drafts_done
SELECT NOT EXISTS (SELECT FROM event_drafts WHERE id <= $1);

-- name: last_sequence
SELECT sequence FROM event_head;
