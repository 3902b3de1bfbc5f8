-- name: scraped
SELECT name FROM sources;

-- name: is_followed
-- While no scrape has been whole, a listing that an earlier one completed is followed already.
SELECT first_scrape IS DISTINCT FROM $4 AND (
    history_until <= now()
    OR (last_pass_at < $5 AND EXISTS (
        SELECT FROM listing_snapshots
        WHERE (source, scope, listing) = ($1, $2, $3) AND fetched_at <= last_pass_at
    ))
)
FROM sources WHERE name = $1;

-- name: mark
-- The changes of this transaction that publish the runs $1, or tell that the runs $2 gave way.
WITH marked AS (
    SELECT run_changes.id, array_agg(run) AS runs
    FROM run_changes, unnest(run_ids) AS run
    WHERE created_at >= now() AND (
        run IN (SELECT unnest($1::uuid[]))
        OR (kind = 'superseded' AND run IN (SELECT unnest($2::uuid[])))
    )
    GROUP BY run_changes.id
)
UPDATE run_changes SET backfill = backfill || runs, is_first_scrape = is_first_scrape IS TRUE OR $3
FROM marked WHERE run_changes.id = marked.id;

-- name: count
INSERT INTO backfills (scrape_id, source, runs) VALUES ($1, $2, $3)
ON CONFLICT (scrape_id, source) DO UPDATE SET runs = backfills.runs + excluded.runs;

-- name: end_history
-- $3 says that the scrape had a failure. A source that gives runs but is never read whole has a
-- day to catch up.
UPDATE sources SET
    history_until = CASE WHEN $3 THEN coalesce(history_until, now() + interval '1 day') ELSE now() END,
    first_scrape = CASE WHEN NOT $3 THEN $2::uuid END
WHERE name = $1 AND (history_until <= now()) IS NOT TRUE
    AND (NOT $3 OR EXISTS (SELECT FROM backfills WHERE scrape_id = $2 AND runs > 0));

-- name: take_due
UPDATE backfills SET announced = true
WHERE scrape_id = ANY($1) AND runs > 0 AND NOT announced
    AND scrape_id IN (SELECT scrape_id FROM backfills WHERE scrape_id = ANY($1) AND source = '')
RETURNING source, runs;

-- name: forget_old
DELETE FROM backfills WHERE (scrape_id, source) IN (
    SELECT scrape_id, source FROM backfills WHERE created_at < now() - interval '1 day'
    FOR UPDATE SKIP LOCKED
);
