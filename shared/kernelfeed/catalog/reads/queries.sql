-- name: groups
SELECT key, operation, gpu, workload, protocol, comparison, metric, size, run_count, leader_id,
    operation_digest, workload_digest, protocol_digest, environment_digest, correctness_key, work,
    ARRAY(
        SELECT (other.key, other.gpu, other.environment_digest, other.work) FROM groups AS other
        WHERE (other.workload_digest, other.protocol_digest, other.metric)
                = (groups.workload_digest, groups.protocol_digest, groups.metric)
            AND other.environment_digest <> groups.environment_digest AND other.run_count > 0
        ORDER BY other.key
    ) AS elsewhere
FROM groups WHERE id = ANY($1) ORDER BY size DESC, length(workload), workload, gpu, key;

-- name: workloads
SELECT key, workload FROM groups WHERE key = ANY($1);

-- name: records
SELECT records FROM groups WHERE id = $1;

-- name: last_records
SELECT ranked_runs.* FROM ranked_runs
WHERE id = ANY((SELECT records[cardinality(records) - $2 + 1:] FROM groups WHERE key = $1)::uuid[])
ORDER BY observed_at;

-- name: groups_starting_with
SELECT id FROM groups WHERE key >= $1 AND key < $1 || 'g' ORDER BY key LIMIT $2;

-- name: standings
-- $2 to $5 are the place of the last run shown. Every rank has a run, so a page spans few ranks.
SELECT * FROM ranked_runs
WHERE group_id = $1 AND eligible
    AND value >= (SELECT CASE WHEN $2 = 1 THEN '-Infinity' ELSE tie_floor($1, $2) END)
    AND value < (SELECT coalesce(tie_floor($1, $2 + $7 + 1), 'Infinity'))
    AND (
        $3::integer IS NULL OR rank > $2
        OR (array_position($6::text[], evidence), observed_at, id) < ($3, $4, $5)
    )
ORDER BY rank, array_position($6, evidence) DESC, observed_at DESC, id DESC
LIMIT $7;

-- name: best_by_author
-- As `standings`. A page lies between the ties of the last run shown and of the $7th best after it.
WITH best AS MATERIALIZED (
    SELECT author, min(value) AS value FROM runs WHERE group_id = $1 AND eligible GROUP BY author
), last AS (
    SELECT value FROM best WHERE value >= (SELECT tie_floor($1, $2 + 1))
    ORDER BY value OFFSET $7 LIMIT 1
), beyond AS (
    SELECT min(floor) AS value FROM tie_floors, unnest(floors) AS floor, last
    WHERE group_id = $1 AND floors[cardinality(floors)] > last.value AND floor > last.value
), shown AS (
    SELECT id FROM best, LATERAL (
        SELECT id FROM runs
        WHERE group_id = $1 AND eligible AND value = best.value AND author = best.author
        ORDER BY observed_at, digest LIMIT 1
    ) AS first
    WHERE value >= (SELECT CASE WHEN $2 = 1 THEN '-Infinity' ELSE tie_floor($1, $2) END)
        AND value < coalesce((SELECT value FROM beyond), 'Infinity')
)
SELECT * FROM ranked_runs
WHERE id = ANY(ARRAY(SELECT id FROM shown))
    AND (
        $3::integer IS NULL OR rank > $2
        OR (array_position($6::text[], evidence), observed_at, id) < ($3, $4, $5)
    )
ORDER BY rank, array_position($6, evidence) DESC, observed_at DESC, id DESC
LIMIT $7;

-- name: conditions
SELECT operation_digest, workload_digest, protocol_digest, environment_digest, correctness_key,
    metric, key
FROM groups WHERE key = ANY($1);

-- name: operations
-- The largest count first, after the count $2 and the slug $3.
WITH newest AS (
    SELECT DISTINCT ON (slug) slug, digest, name, family FROM operations
    WHERE $1::text[] IS NULL OR slug = ANY($1) ORDER BY slug, created_at DESC
)
SELECT newest.*, totals.*, {count} AS count FROM newest, LATERAL (
    SELECT coalesce(sum(run_count), 0) AS run_count, count(*) AS group_count,
        coalesce(max(size), 0) AS largest_group
    FROM groups WHERE id IN (SELECT group_id FROM partitions WHERE operation = newest.slug)
) AS totals
WHERE $2::bigint IS NULL OR {count} < $2 OR ({count} = $2 AND slug > $3)
ORDER BY count DESC, slug LIMIT $4;

-- name: groups_of_operation
SELECT id FROM groups WHERE id IN (SELECT group_id FROM partitions WHERE operation = $1)
-- Shorter titles first puts rows=8 before rows=128.
ORDER BY size DESC, length(workload), workload, gpu, key LIMIT $2 OFFSET $3;

-- name: busiest_operations
SELECT operation, sum(run_count) AS runs FROM groups WHERE run_count > 0
GROUP BY operation ORDER BY runs DESC, operation LIMIT $1;

-- name: runs_starting_with
SELECT * FROM ranked_runs WHERE digest >= $1 AND digest < $1 || 'g' ORDER BY digest LIMIT $2;

-- name: run_detail
-- One round trip for a run that has no rerun and no attestation, as nearly all do.
SELECT
    ranked_runs.*,
    (SELECT body FROM manifests WHERE digest = ranked_runs.digest) AS run_body,
    (SELECT body FROM manifests WHERE digest = groups.protocol_digest) AS protocol_body,
    (SELECT body FROM manifests WHERE digest = groups.environment_digest) AS environment_body,
    ARRAY(
        SELECT (
            source, origin, first_fetched_at, last_fetched_at, body,
            (SELECT private FROM raw_contexts WHERE id = context_id)
        )
        FROM raw_records WHERE run_id = ranked_runs.id ORDER BY last_fetched_at DESC LIMIT 20
    ) AS provenance,
    (SELECT bundle_digest FROM run_bundles WHERE run_digest = ranked_runs.digest) AS bundle,
    (
        SELECT count(*) FROM attestations WHERE run_id = ranked_runs.id AND hidden_at IS NULL
    ) AS attestation_count,
    EXISTS (
        -- The collation is that of the index.
        SELECT FROM reruns
        WHERE claim = ranked_runs.id OR reruns.runs @> ARRAY[ranked_runs.digest COLLATE "default"]
    ) AS has_reruns
FROM ranked_runs JOIN groups ON groups.id = ranked_runs.group_id
WHERE ranked_runs.id = $1;

-- name: totals
SELECT
    coalesce(sum(run_count), 0) AS runs,
    count(*) AS groups,
    (SELECT count(DISTINCT slug) FROM operations) AS operations,
    (SELECT count(*) FROM runs WHERE evidence IN ('verified', 'replicated')) AS verified,
    ARRAY(
        SELECT level FROM unnest('{reproducible,verified,replicated}'::text[]) AS level
        WHERE EXISTS (SELECT FROM runs WHERE evidence = level AND evidence <> 'reported')
        UNION ALL SELECT 'reported' WHERE EXISTS (SELECT FROM runs WHERE evidence = 'reported')
    ) AS levels
FROM groups;

-- name: spelling
-- The one that was asked for, if it has runs.
SELECT author FROM authors WHERE key = $2 AND EXISTS (SELECT FROM runs WHERE author = authors.author)
ORDER BY author <> $1, author LIMIT 1;

-- name: author_totals
SELECT
    count(*) AS runs,
    count(DISTINCT operation) AS operations,
    (
        -- A first place may be shared.
        SELECT count(*) FROM (
            SELECT group_id, min(value) AS best FROM runs WHERE author = $1 AND eligible
            GROUP BY group_id
        ) AS own
        WHERE best < coalesce(tie_floor(group_id, 2), 'Infinity')
    ) AS leads,
    count(*) FILTER (WHERE evidence IN ('verified', 'replicated')) AS verified,
    array_agg(DISTINCT source) AS sources,
    min(observed_at) AS first_observed_at,
    max(observed_at) AS last_observed_at
FROM runs WHERE author = $1;

-- name: manifests
SELECT digest, body FROM manifests WHERE digest = ANY($1);

-- name: directory_version
SELECT count(*), max(created_at), count(*) FILTER (WHERE models <> ''), (SELECT count(*) FROM partitions)
FROM operations;

-- name: operation_names
SELECT DISTINCT ON (slug) slug, name, string_agg(models, ' ') OVER (PARTITION BY slug) AS models
FROM operations ORDER BY slug, created_at DESC;

-- name: gpu_names
SELECT DISTINCT gpu FROM partitions ORDER BY gpu;

-- name: codes
SELECT id, source, external_id, authority, code_traits, bundle_digest AS bundle,
    ARRAY(SELECT reader FROM artifact_readers WHERE digest = bundle_digest) AS readers,
    CASE WHEN code_traits IS NOT NULL THEN (
        SELECT implementation.body FROM manifests AS run JOIN manifests AS implementation
            ON implementation.digest = substring(
                encode(run.body, 'escape') FROM '"implementationDigest":"(sha256:[0-9a-f]{64})"'
            ) COLLATE "C"
        WHERE run.digest = runs.digest
    ) END AS implementation
FROM runs LEFT JOIN run_bundles ON run_digest = digest WHERE id = ANY($1);

-- name: same_kernel
-- One run of it for each case. A name is no proof of the same code, so the manifests must agree.
WITH given AS (
    SELECT runs.id, author, implementation, external_id, operation_digest, protocol_digest,
        environment_digest, metric,
        convert_to(substring(encode(body, 'escape') FROM '"implementationDigest":"[^"]*"'), 'UTF8')
            AS kernel
    FROM runs JOIN groups ON groups.id = group_id JOIN manifests USING (digest) WHERE runs.id = $1
)
SELECT DISTINCT ON (run.group_id) run.*, groups.operation_digest, groups.workload_digest
FROM given
    JOIN groups USING (operation_digest, protocol_digest, environment_digest)
    JOIN ranked_runs AS run
        ON (run.group_id, run.author, run.implementation) = (groups.id, given.author, given.implementation)
WHERE run.id = given.id OR (
    run.superseded_by IS NULL
    AND position(kernel IN (SELECT body FROM manifests WHERE digest = run.digest)) > 0
)
ORDER BY run.group_id, run.id <> given.id, run.external_id IS DISTINCT FROM given.external_id,
    run.observed_at DESC
LIMIT $2;

-- name: gpu_totals
SELECT gpu, sum(run_count), count(*), array_agg(DISTINCT operation) FROM groups
WHERE run_count > 0 GROUP BY gpu;

-- name: contests
SELECT operation, groups, leader_id FROM (
    SELECT DISTINCT ON (operation) operation, count(*) OVER (PARTITION BY operation) AS groups,
        size, leader_id
    FROM groups WHERE gpu = ANY($1) AND leader_id IS NOT NULL ORDER BY operation, size DESC, id
) AS largest
ORDER BY size DESC, operation LIMIT $2 OFFSET $3;

-- name: winners
SELECT author, count(*) FROM groups JOIN runs ON runs.id = leader_id
WHERE gpu = ANY($1) AND size > 1 GROUP BY author ORDER BY count(*) DESC, author LIMIT $2;

-- name: places_lost
WITH own AS MATERIALIZED (
    SELECT group_id, array_agg(id) AS ids, min(value) AS best FROM runs
    WHERE author = $1 AND eligible GROUP BY group_id
)
SELECT records[last], records[last + 1] FROM own JOIN groups ON groups.id = group_id, LATERAL (
    SELECT max(place) AS last FROM unnest(records) WITH ORDINALITY AS record (id, place)
    WHERE record.id = ANY(ids)
) AS held
WHERE last < cardinality(records) AND best >= tie_floor(group_id, 2);

-- name: rivals
-- The record that it beat, or that stood when it was observed.
SELECT role, runs.id, bundle_digest FROM groups, LATERAL (
    SELECT 'leader' AS role, leader_id AS id
    UNION ALL (
        SELECT 'previous', id FROM runs WHERE id = ANY(records) AND observed_at < $3
        ORDER BY observed_at DESC LIMIT 1
    )
) AS rival JOIN runs USING (id) JOIN run_bundles ON run_digest = digest
WHERE key = $1 AND runs.id <> $2 ORDER BY role;

-- name: keys_alike
SELECT other.key FROM groups JOIN groups AS other USING (operation_digest, workload_digest, gpu)
WHERE groups.key = $1 AND (other.run_count > 0 OR other.id = groups.id) ORDER BY other.key LIMIT 50;
