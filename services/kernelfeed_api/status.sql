-- name: counts
SELECT
    coalesce(sum(run_count), 0) AS runs,
    coalesce(sum(size), 0) AS ranked_runs,
    count(*) AS groups,
    (SELECT count(DISTINCT slug) FROM operations) AS operations,
    (SELECT sequence FROM event_head) AS events,
    (SELECT count(*) FROM dead_letters WHERE replayed_at IS NULL) AS dead_letters,
    (
        SELECT count(*) FROM runs
        WHERE ((implausible AND NOT accepted) OR disputed)
            AND withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
    ) AS awaiting_review
FROM groups;

-- name: skipped
-- Records whose newest version does not count.
SELECT skip_reason, count(*) FROM raw_records AS skipped
WHERE run_id IS NULL AND NOT EXISTS (
    SELECT FROM raw_records AS newer
    WHERE (newer.source, newer.scope, newer.key) = (skipped.source, skipped.scope, skipped.key)
        AND newer.last_fetched_at > skipped.last_fetched_at
)
GROUP BY skip_reason ORDER BY skip_reason;

-- name: sources
SELECT name, reason IS NOT NULL AS failing, reason, notice, last_pass_at, last_success_at
FROM sources ORDER BY name;
