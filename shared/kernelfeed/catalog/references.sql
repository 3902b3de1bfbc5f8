-- name: run_exists
SELECT true FROM runs WHERE id = $1;

-- name: runs_by_prefix
-- 'g' follows every hex digit.
SELECT id, digest FROM runs WHERE digest >= $1 AND digest < $1 || 'g' ORDER BY digest LIMIT 2;

-- name: groups_by_prefix
SELECT id, key AS digest FROM groups WHERE key >= $1 AND key < $1 || 'g' ORDER BY key LIMIT 2;
