-- `catalog/upgrade/` completes this, with what only the mappers can work out.

CREATE TABLE imports (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The scrape id of its messages.
    token uuid NOT NULL UNIQUE,
    kind text NOT NULL,
    what text NOT NULL,
    who text,
    override boolean NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    added integer NOT NULL DEFAULT 0,
    changed integer NOT NULL DEFAULT 0,
    -- For an export: the sources that had runs here, and those that had given them themselves.
    had_runs boolean,
    held text[],
    followed text[],
    undone_at timestamptz
);

-- Raw records and annotations that an import gave, and an earlier one may have brought.
CREATE TABLE repeats (import_id integer NOT NULL, content_keys bigint[] NOT NULL);

-- `authority` is `catalog.state.Authority`: 5 is a scrape, 4 its source's saved files, 3 KernelIndex,
-- 2 a plain file, 1 a merged export, 0 hearsay and -1 an import that was undone. A record that is
-- on no listing now has a scope too, which it shares with its corrections.
ALTER TABLE raw_records
    ADD authority smallint NOT NULL DEFAULT 5,
    ADD as_of timestamptz,
    ADD saved_at timestamptz,
    ADD import_id integer,
    ADD content_key bigint;
CREATE INDEX raw_records_unlisted ON raw_records (scope) WHERE listing = '';
DROP INDEX raw_records_skipped;
CREATE INDEX raw_records_skipped ON raw_records (source, key) WHERE run_id IS NULL;

-- `result` is the scope and key of a record that is on no listing.
ALTER TABLE import_keys ADD import_id integer, ADD result text COLLATE "C";
CREATE INDEX import_keys_by_result ON import_keys (result) WHERE result IS NOT NULL;
ALTER TABLE listing_snapshots ADD import_id integer;
ALTER TABLE run_bundles ADD import_id integer;
ALTER TABLE attestations ADD import_id integer;
ALTER TABLE annotations
    ADD import_id integer,
    ADD content_key bigint,
    ADD exported boolean NOT NULL DEFAULT true,
    ADD attestations bytea NOT NULL DEFAULT '',
    -- Only for the upgrade.
    ADD overreached boolean;
DROP INDEX annotations_by_successor;
CREATE INDEX annotations_by_successor ON annotations (superseded_by) WHERE superseded_by IS NOT NULL;

-- A file's word that changed a run which this catalog had scraped. Which transaction last wrote a
-- row is the only trace of that, and where it is in any doubt the word stands.
UPDATE annotations SET overreached = true
FROM runs JOIN manifests USING (digest)
WHERE runs.digest = run_digest AND applied
    AND annotations.xmin = runs.xmin AND NOT manifests.xmin = runs.xmin
    AND EXISTS (
        SELECT FROM raw_records
        WHERE run_id = runs.id AND listing <> '' AND published_at - first_fetched_at < '10 minutes'
    );

-- A clock that was ahead. The time at which the run was stored is the best that is known.
UPDATE raw_records SET
    first_fetched_at = least(first_fetched_at, now(), (SELECT published_at FROM runs WHERE id = run_id)),
    last_fetched_at = least(now(), (SELECT published_at FROM runs WHERE id = run_id))
WHERE last_fetched_at > now() + interval '1 minute';
DELETE FROM listing_snapshots WHERE fetched_at > now() + interval '1 minute';
UPDATE sources SET last_pass_at = now(), last_success_at = least(last_success_at, now())
WHERE last_pass_at > now();

UPDATE raw_records SET
    authority = CASE
        WHEN listing = '' THEN CASE source WHEN 'kernelindex' THEN 3 ELSE 2 END
        WHEN starts_with(origin, 'Kernelfeed''s sample') THEN 0
        ELSE 4
    END,
    as_of = CASE WHEN listing <> '' THEN
        least(last_fetched_at, (SELECT observed_at FROM runs WHERE id = run_id))
    END,
    saved_at = last_fetched_at
WHERE CASE WHEN listing = '' THEN source <> 'kernelfeed' ELSE origin !~ '^https?://' END;

-- `work` is `problems.work.Work`, if any run has told it. `published_key` is the key that its
-- manifests give, where other work has that. `published` says that a source has runs in it.
ALTER TABLE groups
    ADD work text[],
    ADD published_key text COLLATE "C",
    ADD published boolean NOT NULL DEFAULT false;
CREATE INDEX groups_by_published_key ON groups (published_key) WHERE published_key IS NOT NULL;
CREATE INDEX groups_by_workload ON groups (workload_digest);
UPDATE groups SET published = true WHERE id IN (
    SELECT group_id FROM runs JOIN raw_records ON run_id = runs.id
    WHERE listing <> '' OR raw_records.source = 'kernelindex'
);

-- `catalog.authors.author_key`.
ALTER TABLE authors ADD key text COLLATE "C";
CREATE INDEX authors_by_key ON authors (key);

-- `value` is now negated where higher is better. `authority` is that of the record whose labels
-- the run shows, and `failed_by` a later run in which the same code failed the same case.
DROP VIEW ranked_runs;
CREATE TEMPORARY TABLE indexes ON COMMIT DROP AS
SELECT indexdef FROM pg_indexes
WHERE (schemaname, tablename) = ('public', 'runs') AND indexdef ~ '\meligible\M';
ALTER TABLE runs
    ADD authority smallint NOT NULL DEFAULT 5,
    ADD doubt text,
    ADD failed_by uuid,
    ADD unknown_metric boolean NOT NULL DEFAULT false,
    DROP eligible;
ALTER TABLE runs ADD eligible boolean NOT NULL GENERATED ALWAYS AS (
    status = 'passed' AND value IS NOT NULL
    AND withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
    AND (accepted OR NOT implausible) AND NOT disputed AND NOT unknown_metric AND failed_by IS NULL
) STORED;
DO $$ BEGIN EXECUTE (SELECT string_agg(indexdef, ';') FROM indexes); END $$;
UPDATE runs SET authority = best.authority
FROM (SELECT run_id, max(authority) AS authority FROM raw_records GROUP BY run_id) AS best
WHERE run_id = id AND best.authority < 5;
CREATE INDEX runs_from_files ON runs (group_id) WHERE authority BETWEEN 0 AND 3;
CREATE INDEX runs_that_failed ON runs (group_id) WHERE status <> 'passed';

CREATE VIEW ranked_runs AS
SELECT
    runs.*,
    groups.key AS comparison_key,
    groups.gpu,
    groups.metric,
    groups.size AS group_size,
    CASE WHEN eligible THEN coalesce((
        SELECT ranks_before + width_bucket(value, floors) FROM tie_floors
        WHERE tie_floors.group_id = runs.group_id AND floors[1] <= value
        ORDER BY floors[1] DESC LIMIT 1
    ), 1) END AS rank
FROM runs JOIN groups ON groups.id = runs.group_id;

-- The runs that a source itself has given for the result that a run from a file reports.
CREATE FUNCTION originals_of(copy runs) RETURNS SETOF uuid LANGUAGE sql STABLE AS $$
    SELECT id FROM runs
    WHERE lower(split_part(external_id, '/', -1)) = lower(split_part(copy.external_id, '/', -1))
        AND (external_id, group_id, source) = (copy.external_id, copy.group_id, copy.source)
        AND authority >= 4
    UNION ALL
    SELECT id FROM runs
    WHERE copy.external_id IS NULL AND authority >= 4
        AND (observed_at, group_id, source) = (copy.observed_at, copy.group_id, copy.source)
        AND (value = copy.value OR implementation = copy.implementation)
$$;

ALTER TABLE run_changes ADD IF NOT EXISTS backfill uuid[], ADD IF NOT EXISTS is_first_scrape boolean;
