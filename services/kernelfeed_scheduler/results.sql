-- name: unsettled
-- Not those from an export that still wait for the run that they judge. One whose runs are sent
-- again goes to the back, so that any which the normalizer keeps refusing hold up no others.
SELECT digest, page_entry_id, traceparent,
    extract(epoch FROM clock_timestamp() - page_sent_at)::float8 AS page_age
FROM signed_results
WHERE NOT settled
    AND (claim_digest IS NULL OR EXISTS (SELECT FROM runs WHERE digest = claim_digest))
ORDER BY coalesce(page_sent_at, received_at) LIMIT $1;

-- name: progress
WITH result AS (SELECT runs AS digests FROM signed_results WHERE digest = $1),
found AS (SELECT id, group_id FROM runs, result WHERE digest = ANY(digests))
SELECT (SELECT count(*) FROM found) = cardinality(digests) AS stored,
    NOT EXISTS (
        SELECT FROM found JOIN run_changes USING (group_id) WHERE found.id = ANY(run_ids)
    ) AS ranked
FROM result;

-- name: page_sent
UPDATE signed_results SET page_entry_id = $2, page_sent_at = clock_timestamp() WHERE digest = $1;

-- name: settle
UPDATE signed_results SET settled = true WHERE digest = $1;
