-- name: put_artifacts
INSERT INTO artifacts (digest, media_type, body)
SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
ON CONFLICT DO NOTHING;

-- name: artifact
SELECT media_type, body FROM artifacts WHERE digest = $1;

-- name: readable
SELECT DISTINCT digest FROM artifact_readers WHERE digest = ANY($1) AND reader = ANY($2);

-- name: grant
INSERT INTO artifact_readers SELECT unnest($1::text[]), $2 ON CONFLICT DO NOTHING;

-- name: inherit
INSERT INTO artifact_readers
SELECT heir, reader FROM unnest($1::text[]) AS heir, artifact_readers WHERE digest = $2
ORDER BY 1, 2
ON CONFLICT DO NOTHING;

-- name: runs_of_bundles
SELECT run_digest FROM run_bundles WHERE bundle_digest = ANY($1);

-- name: runs_to_share
SELECT digest FROM runs WHERE id = ANY($1) OR source = lower($2);

-- name: code_of_runs
-- A rerun that brought other code to a run's page is not that run's to share.
WITH its_reruns AS (
    SELECT log, convert_from(spec, 'UTF8')::json AS spec, runs FROM reruns
    WHERE NOT private AND (runs && $1::text[] OR claim IN (SELECT id FROM runs WHERE digest = ANY($1)))
), own AS (
    SELECT * FROM its_reruns WHERE runs && $1::text[] OR (spec ->> 'isSource')::boolean
)
SELECT digest FROM artifacts WHERE digest IN (
    SELECT bundle_digest FROM run_bundles WHERE run_digest = ANY($1)
    UNION
    SELECT found[1] FROM manifests,
        regexp_matches(encode(body, 'escape'), '"digest":"(sha256:[0-9a-f]+)"', 'g') AS found
    WHERE digest = ANY($1)
    UNION
    SELECT unnest(ARRAY[log, spec ->> 'bundle']) FROM own
);

-- name: share_contexts
UPDATE raw_contexts SET private = false WHERE private AND id IN (
    SELECT context_id FROM raw_records JOIN runs ON runs.id = run_id WHERE runs.digest = ANY($1)
);

-- name: link_bundles
INSERT INTO run_bundles (run_digest, bundle_digest, import_id)
SELECT *, $3::integer FROM unnest($1::text[], $2::text[])
ON CONFLICT DO NOTHING;

-- name: bundle_digest_of
SELECT bundle_digest FROM run_bundles WHERE run_digest = $1;

-- name: artifact_sizes
SELECT digest, length(body) AS size FROM artifacts WHERE digest = ANY($1);

-- name: artifact_head
SELECT media_type, length(body) AS size FROM artifacts WHERE digest = $1;

-- name: artifact_chunk
SELECT substring(body FROM $2 + 1 FOR $3) FROM artifacts WHERE digest = $1;

-- name: artifact_tail
SELECT substring(body FROM length(body) - $2 + 1) AS tail, length(body) <= $2 AS whole
FROM artifacts WHERE digest = $1;

-- name: outbox_backlog
SELECT count(*) AS lag, extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS age
FROM outbox;

-- name: ranking_backlog
SELECT
    coalesce(sum(cardinality(run_ids)), 0) AS lag,
    extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS age
FROM run_changes;

-- name: ordering_backlog
SELECT
    coalesce(sum(count), 0) AS lag,
    extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS age
FROM pending_events;

-- name: verdicts_backlog
-- A result from an export may wait for ever for the run that it judges, and then does not count.
SELECT count(*) AS lag, extract(epoch FROM clock_timestamp() - min(received_at))::float8 AS age
FROM signed_results
WHERE NOT settled
    AND (claim_digest IS NULL OR EXISTS (SELECT FROM runs WHERE digest = claim_digest));

-- name: rows_to_check
SELECT (SELECT count(*) FROM manifests) + (SELECT count(*) FROM runs);

-- name: manifests_to_check
SELECT digest, kind, body FROM manifests;

-- name: groups_to_check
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

-- name: runs_to_check
SELECT runs.*, coalesce(published_key, groups.key) AS comparison_key, run.body,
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
    SELECT FROM partitions
    WHERE (id, group_id, source, operation) = (partition_id, runs.group_id, runs.source, runs.operation)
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
FROM events HAVING count(*) - 1 <> events_since(min(sequence));

-- name: add_attestation
INSERT INTO attestations
    (id, run_id, type, author, body, evidence_url, measured_ns, hardware, key_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
RETURNING *;

-- name: add_report
INSERT INTO reports (id, run_id, reason, body, evidence_url, contact, key_id)
VALUES ($1, $2, $3, $4, $5, $6, $7)
RETURNING *;

-- name: just_sent
SELECT * FROM {table}
WHERE run_id = $1 AND key_id IS NOT DISTINCT FROM $2 AND body = $3
    AND hidden_at IS NULL AND created_at > now() - interval '10 minutes';

-- name: attestations
SELECT * FROM attestations
WHERE hidden_at IS NULL AND ($1::uuid IS NULL OR run_id = $1) AND ($2::uuid IS NULL OR id < $2)
ORDER BY id DESC LIMIT $3;

-- name: reports
SELECT * FROM reports WHERE hidden_at IS NULL AND ($1::uuid IS NULL OR id > $1)
ORDER BY id LIMIT $2;

-- name: hide_submission
UPDATE {table} SET hidden_at = CASE WHEN $2 THEN coalesce(hidden_at, now()) END
WHERE id = $1 RETURNING true;

-- name: credit
SELECT * FROM credits WHERE source = $1;

-- name: add_credit
INSERT INTO credits AS known (source, name, attribution, url, licence, terms)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (source) DO UPDATE SET
    name = CASE WHEN excluded.name = excluded.source THEN known.name ELSE excluded.name END,
    attribution = coalesce(excluded.attribution, known.attribution),
    url = coalesce(excluded.url, known.url),
    licence = coalesce(excluded.licence, known.licence),
    terms = coalesce(excluded.terms, known.terms);

-- name: evidence_facts
-- Runs that are only reported, and have nothing that could raise them, are left out.
SELECT runs.*, body,
    -- Code that only its sender can read is not at hand.
    EXISTS (
        SELECT FROM run_bundles JOIN artifact_readers AS readers ON readers.digest = bundle_digest
        WHERE run_digest = runs.digest AND reader = 'everyone'
    ) AS has_bundle,
    ARRAY(SELECT operator FROM vouches WHERE run_digest = digest) AS operators,
    (
        SELECT finding FROM audits JOIN signed_results AS result ON result.digest = result_digest
        WHERE run_digest = runs.digest ORDER BY rerun_id DESC LIMIT 1
    ) AS newest_audit,
    EXISTS (
        SELECT FROM audits AS own WHERE own.run_digest = runs.digest AND (
            own.beside_an_error
            OR EXISTS (SELECT FROM audits WHERE code = own.code AND finding IN ('fails_audit', 'wrong'))
        )
    ) AS failed_elsewhere,
    disputed AND EXISTS (SELECT FROM reruns WHERE claim = runs.id AND verdict = 'incorrect')
        AS disputed_by_a_rerun
FROM runs JOIN manifests USING (digest)
WHERE digest = ANY($1) AND (
    evidence <> 'reported'
    OR EXISTS (SELECT FROM run_bundles WHERE run_digest = digest)
    OR EXISTS (SELECT FROM vouches WHERE run_digest = digest)
    OR EXISTS (SELECT FROM audits WHERE run_digest = digest)
    OR flags && '{FAILS_AUDIT, FAILED_OTHER_CASE, NOT_AUDITED}'
)
ORDER BY id FOR NO KEY UPDATE OF runs;

-- name: any_artifact
SELECT EXISTS (SELECT FROM artifact_readers WHERE digest = ANY($1) AND reader = 'everyone');

-- name: awaiting_review
SELECT * FROM ranked_runs
WHERE ((implausible AND NOT accepted) OR disputed)
    AND withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
ORDER BY id LIMIT $1;

-- name: run_exists
SELECT true FROM runs WHERE id = $1;

-- name: runs_by_prefix
-- 'g' follows every hex digit.
SELECT id, digest FROM runs WHERE digest >= $1 AND digest < $1 || 'g' ORDER BY digest LIMIT 2;

-- name: groups_by_prefix
SELECT id, key AS digest FROM groups WHERE key >= $1 AND key < $1 || 'g' ORDER BY key LIMIT 2;

-- name: groups_by_published_key
SELECT id, key, published_key, operation, work, published FROM groups
WHERE key = ANY($1) OR published_key = ANY($1) ORDER BY id;

-- name: change_group
UPDATE groups SET key = $2, published_key = nullif($3, $2), work = $4, published = $5 WHERE id = $1;

-- name: add_groups
INSERT INTO groups (
    key, operation, gpu, workload, protocol, operation_digest, workload_digest, protocol_digest,
    environment_digest, correctness_key, metric, published_key, published, work
)
SELECT key, operation, gpu, workload, protocol, operation_digest, workload_digest, protocol_digest,
    environment_digest, correctness_key, metric, nullif(published_key, key), published,
    CASE WHEN name IS NOT NULL THEN ARRAY[name, reference, its_case] END
FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
    $9::text[], $10::text[], $11::text[], $12::text[], $13::boolean[], $14::text[], $15::text[],
    $16::text[]
) AS new (
    key, operation, gpu, workload, protocol, operation_digest, workload_digest, protocol_digest,
    environment_digest, correctness_key, metric, published_key, published, name, reference, its_case
)
ORDER BY key COLLATE "C"
ON CONFLICT DO NOTHING;

-- name: group_ids
SELECT key, id FROM groups WHERE key = ANY($1);

-- name: add_partitions
-- NOT EXISTS keeps a known row from using up an id or waiting for a lock.
INSERT INTO partitions (group_id, source, operation, gpu)
SELECT new.*, (SELECT gpu FROM groups WHERE id = group_id)
FROM unnest($1::integer[], $2::text[], $3::text[]) AS new (group_id, source, operation)
WHERE NOT EXISTS (
    SELECT FROM partitions
    WHERE (group_id, source, operation) = (new.group_id, new.source, new.operation)
)
ORDER BY group_id, source COLLATE "C", operation COLLATE "C"
ON CONFLICT DO NOTHING;

-- name: partitions
SELECT group_id, source, operation, id FROM partitions WHERE group_id = ANY($1);

-- name: known_manifests
SELECT digest FROM manifests WHERE digest = ANY($1);

-- name: add_operations
-- A known one takes models only if it has none.
INSERT INTO operations AS known (slug, digest, name, family, models)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
    AS new (slug, digest, name, family, models)
WHERE NOT EXISTS (
    SELECT FROM operations
    WHERE (slug, digest) = (new.slug, new.digest) AND (models <> '' OR new.models = '')
)
ON CONFLICT (slug, digest) DO UPDATE SET models = excluded.models WHERE known.models = '';

-- name: add_authors
INSERT INTO authors (author, key) SELECT * FROM unnest($1::text[], $2::text[]) ON CONFLICT DO NOTHING;

-- name: spellings
-- How each source has these names already, leaving out some runs.
SELECT source, key, min(author) AS author
FROM unnest($1::text[], $2::text[]) AS wanted (source, key) JOIN authors USING (key)
WHERE EXISTS (
    SELECT FROM runs
    WHERE (runs.author, runs.source) = (authors.author, wanted.source)
        AND authority >= 0 AND id <> ALL($3)
)
GROUP BY source, key;

-- name: taken_ids
SELECT id FROM runs WHERE id = ANY($1);

-- name: date_runs
UPDATE runs SET published_at = least(kept.at, now())
FROM unnest($1::uuid[], $2::timestamptz[]) AS kept (id, at) WHERE runs.id = kept.id;

-- name: failures_near
-- Runs that gave a wrong output or cheated, on the workloads of these groups.
SELECT runs.id, source, authority, observed_at, gpu, work, workload_digest, body,
    withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
        AND (accepted OR doubt IS NULL) AS stands
FROM groups JOIN runs ON group_id = groups.id JOIN manifests USING (digest)
WHERE workload_digest IN (SELECT workload_digest FROM groups WHERE id = ANY($1))
    AND status IN (
        'incorrect_shape', 'incorrect_dtype', 'incorrect_numerical', 'policy_violation',
        'suspected_reward_hack'
    )
ORDER BY observed_at, digest;

-- name: passes_to_judge
-- Those among $1 on the workloads $2, and all on the workloads $3.
SELECT runs.id, source, authority, observed_at, failed_by, gpu, work, workload_digest, body
FROM groups JOIN runs ON group_id = groups.id JOIN manifests USING (digest)
WHERE status = 'passed'
    AND ((runs.id = ANY($1) AND workload_digest = ANY($2)) OR workload_digest = ANY($3));

-- name: groups_of_runs
SELECT DISTINCT group_id FROM runs WHERE id = ANY($1);

-- name: run_ids
SELECT digest, id, group_id FROM runs WHERE digest = ANY($1);

-- name: lock_runs
SELECT * FROM runs WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE;

-- name: update_metadata
-- Equal digests mean equal specs, so only labels can differ, as when a user is renamed.
UPDATE manifests SET body = new.body
FROM unnest($1::text[], $2::bytea[]) AS new (digest, body)
WHERE manifests.digest = new.digest AND manifests.body <> new.body;

-- name: change_run
UPDATE runs SET ({columns}) = ({values}) WHERE id = $1;

-- name: recount_groups
UPDATE groups SET run_count = run_count + moved.count
FROM unnest($1::integer[], $2::integer[]) AS moved (id, count) WHERE groups.id = moved.id;

-- name: add_changes
INSERT INTO run_changes (group_id, kind, data, traceparent, run_ids) VALUES ($1, $2, $3, $4, $5);

-- name: adopt_decisions
-- What a maintainer has decided is no longer an import's to take back.
UPDATE annotations SET
    retraction = CASE WHEN 'retraction' <> ALL($2) THEN retraction END,
    accepted = accepted AND 'accepted' <> ALL($2),
    disputed = disputed AND 'disputed' <> ALL($2)
WHERE run_digest = $1 AND applied;

-- name: bundles_with_files
SELECT body FROM artifacts
WHERE digest = ANY($1) AND media_type = $2 AND position('"digest":' IN body) > 0;
