-- name: add
INSERT INTO runners (public_key, name, operator) VALUES ($1, $2, $3) RETURNING *;

-- name: list
SELECT * FROM runners ORDER BY created_at, name;

-- name: by_key
SELECT * FROM runners WHERE public_key = $1;

-- name: find
-- By name or key. Of those that have had one name, the one in use.
SELECT * FROM runners WHERE name = $1 OR public_key = lower($1)
ORDER BY revoked_at DESC NULLS FIRST LIMIT 1;

-- name: active
SELECT * FROM runners WHERE public_key = ANY($1) AND revoked_at IS NULL;

-- name: revoke
UPDATE runners SET revoked_at = coalesce(revoked_at, now()) WHERE public_key = $1 RETURNING *;

-- name: its_attempts
SELECT * FROM reruns WHERE state = 'running' AND runner_key = $1;
