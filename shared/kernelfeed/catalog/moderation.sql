-- name: lock
SELECT * FROM runs WHERE id = $1 FOR NO KEY UPDATE;

-- name: decide
UPDATE runs SET retraction = $2, accepted = $3, disputed = $4 WHERE id = $1;

-- name: awaiting_review
SELECT * FROM ranked_runs
WHERE ((implausible AND NOT accepted) OR disputed)
    AND withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
ORDER BY id LIMIT $1;
