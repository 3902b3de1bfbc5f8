-- name: total
SELECT (SELECT count(*) FROM manifests) + (SELECT count(*) FROM runs);

-- name: manifests
SELECT digest, kind, body FROM manifests;

-- name: groups
SELECT id, key, comparison, run_count, size, records, leader_id, metric,
    ARRAY(
        SELECT floor FROM tie_floors, unnest(floors) WITH ORDINALITY AS each (floor, place)
        WHERE group_id = groups.id ORDER BY ranks_before + place
    ) AS ranks,
    operation_digest AS operation, workload_digest AS workload, protocol_digest AS protocol,
    environment_digest AS environment, correctness_key AS correctness,
    (SELECT body FROM manifests WHERE digest = workload_digest) AS workload_body,
    EXISTS (SELECT FROM run_changes WHERE group_id = groups.id) AS in_flight
FROM groups ORDER BY id;

-- name: runs
SELECT runs.*, groups.key AS comparison_key, run.body,
    EXISTS (
        SELECT FROM manifests
        WHERE digest = substring(encode(run.body, 'escape') FROM '"spec":.*"implementationDigest":"([^"]*)"')
    ) AS has_implementation
FROM runs JOIN groups ON groups.id = group_id LEFT JOIN manifests AS run USING (digest)
WHERE group_id = $1;

-- name: loose_ends
SELECT format('Run %s is in no group.', id) AS difference
FROM runs WHERE NOT EXISTS (SELECT FROM groups WHERE id = group_id)
UNION ALL
SELECT format('Run %s cannot be found by a search.', id) FROM runs
WHERE NOT EXISTS (SELECT FROM authors WHERE author = runs.author) OR NOT EXISTS (
    SELECT FROM shelves
    WHERE (id, group_id, source, operation) = (shelf_id, runs.group_id, runs.source, runs.operation)
)
UNION ALL
SELECT format('Run %s traces back to no raw record.', id)
FROM runs WHERE NOT EXISTS (SELECT FROM raw_records WHERE run_id = runs.id)
UNION ALL
SELECT format('Run %s is superseded by a run that is missing.', id)
FROM runs AS old
WHERE superseded_by IS NOT NULL AND NOT EXISTS (SELECT FROM runs WHERE id = old.superseded_by)
UNION ALL
SELECT format('The raw record %s/%s/%s gave a run that is missing.', source, scope, key)
FROM raw_records WHERE run_id IS NOT NULL AND NOT EXISTS (SELECT FROM runs WHERE id = run_id)
UNION ALL
SELECT format('Events from %s to %s have a gap.', min(sequence), (SELECT sequence FROM event_head))
FROM events HAVING min(sequence) + count(*) - 1 <> (SELECT sequence FROM event_head);
