-- name: add
INSERT INTO tallies (pass_id, message_id, counts, faults) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING;

-- name: of_pass
SELECT counts, faults FROM tallies WHERE pass_id = $1 ORDER BY created_at;

-- name: forget_old
DELETE FROM tallies WHERE created_at < now() - interval '1 day';
