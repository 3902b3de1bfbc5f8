-- name: runs
SELECT * FROM ranked_runs ORDER BY id;

-- name: standings
SELECT * FROM ranked_runs WHERE group_id = $1 AND eligible
ORDER BY rank, array_position($2::text[], evidence) DESC, observed_at DESC, id DESC;
