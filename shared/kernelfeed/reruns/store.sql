-- name: select
SELECT reruns.*, runners.name AS runner, runners.operator,
    state = 'finished' AND runners.revoked_at IS NOT NULL AS withdrawn,
    CASE WHEN state = 'queued' THEN (
        SELECT count(*) FROM reruns AS ahead
        WHERE ahead.state = 'queued'
            AND (ahead.route = reruns.route OR 'any' IN (ahead.route, reruns.route))
            AND (-ahead.priority, ahead.id) <= (-reruns.priority, reruns.id)
    ) END AS queue_position
FROM reruns LEFT JOIN runners ON runners.public_key = runner_key
WHERE {where} ORDER BY reruns.id DESC LIMIT $1;

-- name: row
SELECT * FROM reruns WHERE id = $1;

-- name: insert
INSERT INTO reruns ({columns}) VALUES ({values});

-- name: update
UPDATE reruns SET ({columns}) = ROW({values}) WHERE id = $1;

-- name: queues
SELECT route,
    count(*) FILTER (WHERE state = 'queued') AS queued,
    count(*) FILTER (WHERE state = 'running') AS running,
    extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS oldest_seconds
FROM reruns WHERE state IN ('queued', 'running') GROUP BY route ORDER BY route;
