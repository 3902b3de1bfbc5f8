-- name: add_to_index
INSERT INTO event_index (tag, block, members)
SELECT tag, $1, members FROM unnest($2::bigint[], $3::varbit[]) AS batch (tag, members)
ON CONFLICT (tag, block) DO UPDATE SET members = event_index.members | excluded.members;

-- name: find_in_index
-- Any tag of a clause, and every clause. $6 is 1 for the oldest blocks first, or -1.
WITH clauses AS (
    SELECT block, bit_or(members) AS members
    FROM unnest($1::integer[], $2::bigint[]) AS asked (clause, tag)
    JOIN event_index USING (tag)
    WHERE tag = ANY($2) AND block BETWEEN $4 AND $5
    GROUP BY block, clause
)
SELECT block, bit_and(members) FROM clauses
GROUP BY block HAVING count(*) = $3 AND bit_count(bit_and(members)) > 0
ORDER BY block * $6 LIMIT $7;

-- name: any_outdated
SELECT EXISTS (SELECT FROM event_index WHERE tag = $1);

-- name: drop_outdated_block
DELETE FROM event_index WHERE block = (SELECT max(block) FROM event_index WHERE tag = $1)
RETURNING block;

-- name: drop_from_index
DELETE FROM event_index WHERE block < $1;

-- name: last_sequence
SELECT sequence FROM event_head;

-- name: kept_events
SELECT coalesce((SELECT min(sequence) - 1 FROM events), sequence), sequence FROM event_head;

-- name: events_after
SELECT sequence, body FROM events WHERE sequence > $1 ORDER BY sequence LIMIT $2;

-- name: sequences_between
-- $3 is true for the oldest first. Only the branch that it picks is run.
(SELECT sequence FROM events WHERE $3 AND sequence BETWEEN $1 AND $2 ORDER BY sequence LIMIT $4)
UNION ALL
(SELECT sequence FROM events WHERE NOT $3 AND sequence BETWEEN $2 AND $1 ORDER BY 1 DESC LIMIT $4);

-- name: event_bodies
SELECT sequence, body FROM events WHERE sequence = ANY($1);

-- name: group_key
SELECT key FROM groups WHERE id = $1;

-- name: known_sources
SELECT source FROM partitions UNION SELECT name COLLATE "C" FROM sources;

-- name: known_operations
SELECT DISTINCT operation FROM partitions;

-- name: known_gpus
SELECT DISTINCT gpu FROM partitions;

-- name: known_authors
SELECT author FROM authors WHERE key = ANY($1);

-- name: known_groups
SELECT key FROM groups WHERE key = ANY($1);

-- name: count_subscriptions
SELECT count(*) FROM subscriptions WHERE key_id = $1;

-- name: create_subscription
INSERT INTO subscriptions (id, key_id, url, format, description, filter, secret, position)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: subscriptions
SELECT
    id, url, format, description, filter, created_at,
    position, failures, last_success_at, disabled_reason,
    CASE WHEN old_secret_until > now() THEN old_secret_until END AS old_secret_until,
    events_since(position) AS lag,
    (
        SELECT count(*) FROM deliveries
        WHERE subscription_id = subscriptions.id AND state = 'pending'
    ) AS pending
FROM subscriptions WHERE key_id = $1 AND id BETWEEN $2 AND $3 ORDER BY id LIMIT $4;

-- name: delete_subscription
DELETE FROM subscriptions WHERE id = $1;

-- name: delete_pending
DELETE FROM deliveries WHERE subscription_id = $1 AND state = 'pending';

-- name: rotate_secret
UPDATE subscriptions
SET secret = $2, old_secret = secret, old_secret_until = now() + make_interval(secs => $3)
WHERE id = $1;

-- name: resume_subscription
UPDATE subscriptions SET
    position = coalesce($2, position),
    replays = replays + ($2 IS NOT NULL)::integer,
    disabled_reason = NULL,
    failures = 0,
    resume_at = now()
WHERE id = $1;

-- name: delete_replayed
-- The replay will send these, in their order.
DELETE FROM deliveries WHERE subscription_id = $1 AND state = 'pending' AND sequence > $2;

-- name: retry_now
UPDATE deliveries SET attempts = 0, next_attempt_at = now()
WHERE subscription_id = $1 AND state = 'pending';

-- name: end_pause
UPDATE subscriptions SET resume_at = now() WHERE id = $1;

-- name: queue_delivery
INSERT INTO deliveries (subscription_id, id, sequence, event_id, type, state, next_attempt_at, body)
VALUES ($1, $2, 0, $3, $4, 'pending', now(), $5) RETURNING *;

-- name: deliveries
SELECT * FROM deliveries
WHERE subscription_id = $1 AND id < $2 AND ($3::text IS NULL OR state = $3)
ORDER BY id DESC LIMIT $4;

-- name: delivery
SELECT * FROM deliveries WHERE subscription_id = $1 AND id = $2;

-- name: mark_restored
UPDATE event_head SET home = NULL;

-- name: change_folder
UPDATE event_head SET home = CASE WHEN coalesce(folder, $1) = $1 THEN home END, folder = $2;
