-- name: add_groups
-- Here and for shelves, NOT EXISTS keeps a known row from using up an id or waiting for a lock.
INSERT INTO groups (
    key, operation, gpu, workload, protocol, operation_digest, workload_digest, protocol_digest,
    environment_digest, correctness_key, metric
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
    $9::text[], $10::text[], $11::text[]
) AS new (key)
WHERE NOT EXISTS (SELECT FROM groups WHERE key = new.key)
ORDER BY key COLLATE "C"
ON CONFLICT DO NOTHING;

-- name: group_ids
SELECT key, id FROM groups WHERE key = ANY($1);

-- name: add_shelves
INSERT INTO shelves (group_id, source, operation, gpu)
SELECT new.*, (SELECT gpu FROM groups WHERE id = group_id)
FROM unnest($1::integer[], $2::text[], $3::text[]) AS new (group_id, source, operation)
WHERE NOT EXISTS (
    SELECT FROM shelves
    WHERE (group_id, source, operation) = (new.group_id, new.source, new.operation)
)
ORDER BY group_id, source COLLATE "C", operation COLLATE "C"
ON CONFLICT DO NOTHING;

-- name: shelves
SELECT group_id, source, operation, id FROM shelves WHERE group_id = ANY($1);
