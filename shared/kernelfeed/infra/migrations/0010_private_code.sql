-- Who may read an artifact, besides admins: the id of an API key, or 'everyone'.
CREATE TABLE artifact_readers (
    digest text COLLATE "C",
    reader text COLLATE "C",
    PRIMARY KEY (digest, reader)
);
CREATE INDEX run_bundles_by_bundle ON run_bundles (bundle_digest);

-- The context, or the records that were read with it, hold code or logs that are not public.
ALTER TABLE raw_contexts ADD private boolean NOT NULL DEFAULT false;

-- A rerun's columns hold only what anybody may see. `restricted` is a JSON object of the fields
-- that its sender and admins see in their place.
ALTER TABLE reruns ADD private boolean NOT NULL DEFAULT false, ADD restricted bytea;

-- Nobody was asked whether to publish what is stored, so all of it but the samples becomes private.
INSERT INTO artifact_readers SELECT digest, 'everyone' FROM artifacts WHERE media_type = 'application/json';
UPDATE raw_contexts SET private = true WHERE format = 'kernelfeed/trace';
UPDATE runs SET evidence = 'reported' WHERE evidence = 'reproducible';

-- A rerun of a run's own code proves nothing about who sent that code.
WITH job AS (
    SELECT claim, requester, log, convert_from(spec, 'UTF8')::json AS spec FROM reruns
    WHERE spec IS NOT NULL
), sent AS (
    SELECT spec ->> 'bundle' AS bundle, requester AS reader FROM job
    WHERE NOT (spec ->> 'isSource')::boolean AND requester IN (SELECT id::text FROM api_keys)
), readers AS (
    SELECT * FROM sent
    UNION
    SELECT job.spec ->> 'bundle', reader
    FROM job JOIN run_bundles ON run_digest = job.spec ->> 'claim' JOIN sent ON bundle = bundle_digest
    WHERE (job.spec ->> 'isSource')::boolean
)
INSERT INTO artifact_readers
SELECT bundle, reader FROM readers
UNION
SELECT log, reader FROM job JOIN readers ON bundle = job.spec ->> 'bundle' WHERE log IS NOT NULL
ON CONFLICT DO NOTHING;

-- A failure's reason may quote the kernel, unless it is the harness's own comparison of outputs.
-- These work on JSON as text, which keeps the rest of it byte for byte. Within a JSON string a
-- quote is escaped, so no text can pass for a key.
CREATE OR REPLACE FUNCTION redact_reasons(body bytea) RETURNS bytea LANGUAGE sql IMMUTABLE STRICT
RETURN convert_to(
    regexp_replace(
        regexp_replace(
            convert_from(body, 'UTF8'),
            '("status":"(?!incorrect_numerical")\w+","reason":)"(?:[^"\\]|\\.)*"',
            '\1"The details are private, as its code is."',
            'g'
        ),
        '("reason":"(?:A rerun disputes it\. |(?:The claim is for|No admin has|The run claims no) [^"]*\. )?(?:It|\d+ of \d+ cases) did not pass \((?!incorrect_numerical)\w+\)|"reason":"Attempt \d+ was lost: its worker failed): (?:[^"\\]|\\.)*"',
        '\1: The details are private, as its code is."',
        'g'
    ),
    'UTF8'
);

CREATE OR REPLACE FUNCTION pg_temp.redact_description(body bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN convert_to(
    regexp_replace(
        convert_from(body, 'UTF8'),
        '("kind":"BenchmarkRun","metadata":\{"description":)"(?:[^"\\]|\\.)*"',
        '\1"The details are private, as its code is."'
    ),
    'UTF8'
);

WITH whole AS (
    SELECT id, convert_to(
        '{"reason":' || coalesce(to_json(reason)::text, 'null')
            || ',"cases":' || coalesce(convert_from(cases, 'UTF8'), '[]') || '}',
        'UTF8'
    ) AS fields
    FROM reruns WHERE state <> 'rejected'
)
UPDATE reruns SET
    restricted = CASE WHEN state NOT IN ('queued', 'running') THEN fields END,
    cases = redact_reasons(cases),
    reason = convert_from(redact_reasons(fields), 'UTF8')::json ->> 'reason'
FROM whole WHERE whole.id = reruns.id AND redact_reasons(fields) <> fields;

CREATE TEMPORARY TABLE quoting ON COMMIT DROP AS
SELECT id, digest FROM runs
WHERE digest IN (SELECT unnest(runs) FROM signed_results) AND status <> 'incorrect_numerical';
UPDATE manifests SET body = pg_temp.redact_description(body)
WHERE digest IN (SELECT digest FROM quoting);
UPDATE raw_records SET body = pg_temp.redact_description(body)
WHERE run_id IN (SELECT id FROM quoting);

UPDATE events SET body = redact_reasons(body)
WHERE type NOT IN ('kernelfeed.run.published', 'kernelfeed.group.leader_changed')
    AND redact_reasons(body) <> body;
UPDATE deliveries SET body = redact_reasons(body) WHERE redact_reasons(body) <> body;
UPDATE run_changes SET data = redact_reasons(data) WHERE redact_reasons(data) <> data;

-- Events that wait for their numbers are compressed, and those in Redis are out of reach. While
-- this has a row, the notifier has yet to redact them.
CREATE TABLE events_to_redact AS
SELECT coalesce((SELECT max(id) FROM pending_events), 0) AS last_pending
WHERE EXISTS (SELECT FROM reruns);
