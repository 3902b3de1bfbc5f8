-- name: position
SELECT leader_watch.sequence AS seen, event_head.sequence AS head FROM leader_watch, event_head;

-- name: changes
SELECT sequence, body FROM events
WHERE sequence > $1 AND sequence <= $2 AND type = $3 ORDER BY sequence;

-- name: move
UPDATE leader_watch SET sequence = $1 WHERE sequence < $1;

-- name: is_due
-- It still leads, has a bundle, and has never been rerun.
SELECT EXISTS (
    SELECT FROM runs JOIN groups ON leader_id = runs.id AND groups.id = group_id
    JOIN run_bundles ON run_digest = digest
    WHERE runs.id = $1 AND source = ANY($2) AND evidence IN ('reported', 'reproducible')
        AND NOT EXISTS (SELECT FROM reruns WHERE claim = $1)
);
