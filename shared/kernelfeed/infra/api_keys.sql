-- name: create
INSERT INTO api_keys (id, name, secret_digest, scopes, rate_limit) VALUES ($1, $2, $3, $4, $5)
RETURNING *;

-- name: authenticate
SELECT * FROM api_keys WHERE secret_digest = $1 AND revoked_at IS NULL;

-- name: list
SELECT * FROM api_keys ORDER BY id;

-- name: revoke
UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING *;
