-- name: leader_position
SELECT leader_watch.sequence AS seen, event_head.sequence AS head FROM leader_watch, event_head;

-- name: next_event
SELECT min(sequence) FROM events WHERE sequence > $1;

-- name: leader_changes
SELECT sequence, body FROM events
WHERE sequence > $1 AND sequence <= $2 AND type = ANY($3) ORDER BY sequence;

-- name: move_leader_position
UPDATE leader_watch SET sequence = $1 WHERE sequence < $1;

-- name: leader_is_due
-- It still leads, has a bundle, and has never been rerun. One that only replaced another while its
-- source's history was read is no new leader. $2 are the names as they were given, and $3 what the
-- sources' own runs are filed under, which a team's traces may share.
SELECT EXISTS (
    SELECT FROM runs JOIN groups ON leader_id = runs.id AND groups.id = group_id
    JOIN run_bundles ON run_digest = digest
    WHERE runs.id = $1 AND evidence IN ('reported', 'reproducible')
        AND (source = ANY($2) OR (source = ANY($3) AND authority >= 3))
        AND NOT EXISTS (SELECT FROM reruns WHERE claim = $1)
        AND (supersedes IS NULL OR NOT EXISTS (
            SELECT FROM sources WHERE name = runs.source AND (published_at > history_until) IS NOT TRUE
        ))
);

-- name: measuring
SELECT id, lease, worker, progress, missed_at FROM reruns WHERE state = 'running' AND NOT measured;

-- name: heard
UPDATE reruns SET silence = 0, missed_at = NULL, progress = $3
WHERE id = $1 AND lease = $2 AND state = 'running' AND NOT measured;

-- name: missed
-- A long gap between two looks means that the scheduler was blind, not that the worker was silent.
UPDATE reruns SET
    silence = silence + least(1, coalesce(extract(epoch FROM clock_timestamp() - missed_at), 0)),
    missed_at = clock_timestamp()
WHERE id = $1 AND lease = $2
RETURNING silence;

-- name: unsettled
-- Not those from an export that still wait for the run that they judge. One whose runs are sent
-- again goes to the back, so that any which the normalizer keeps refusing hold up no others.
SELECT digest, page_entry_id, traceparent,
    extract(epoch FROM clock_timestamp() - page_sent_at)::float8 AS page_age
FROM signed_results
WHERE NOT settled
    AND (claim_digest IS NULL OR EXISTS (SELECT FROM runs WHERE digest = claim_digest))
ORDER BY coalesce(page_sent_at, received_at) LIMIT $1;

-- name: progress
WITH result AS (SELECT runs AS digests FROM signed_results WHERE digest = $1),
found AS (SELECT id, group_id FROM runs, result WHERE digest = ANY(digests))
SELECT (SELECT count(*) FROM found) = cardinality(digests) AS stored,
    NOT EXISTS (
        SELECT FROM found JOIN run_changes USING (group_id) WHERE found.id = ANY(run_ids)
    ) AS ranked
FROM result;

-- name: page_sent
UPDATE signed_results SET page_entry_id = $2, page_sent_at = clock_timestamp() WHERE digest = $1;

-- name: settle
UPDATE signed_results SET settled = true WHERE digest = $1;
