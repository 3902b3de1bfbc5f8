-- What a question is matched against. `models` are its `model:` tags, separated by spaces.
ALTER TABLE operations
    ADD models text NOT NULL DEFAULT '',
    ADD words text GENERATED ALWAYS AS (
        translate(lower(name || ' ' || slug COLLATE "default" || ' ' || family || ' ' || models), '-_.', '   ')
    ) STORED;
CREATE INDEX partitions_by_operation ON partitions (operation);

-- The tags were not kept, but for a scrape or a trace they are still in its definition.
UPDATE operations SET models = tagged.models
FROM (
    SELECT runs.operation, string_agg(
        DISTINCT btrim(regexp_replace(lower(tag[1]), '[^a-z0-9]+', '-', 'g'), '-'), ' '
    ) AS models
    FROM raw_contexts,
        regexp_matches(encode(body, 'escape'), '"model:([\w./-]{1,100})\\*"', 'g') AS tag,
        (
            SELECT DISTINCT ON (context_id) context_id, run_id FROM raw_records
            WHERE run_id IS NOT NULL
        ) AS example
        JOIN runs ON runs.id = example.run_id
    WHERE context_id = raw_contexts.id
    GROUP BY runs.operation
) AS tagged
WHERE slug = tagged.operation;

-- What a run's implementation says of its code: see `catalog/code_traits.py`. It is null, and costs
-- no index entry, where a source says nothing.
ALTER TABLE runs ADD code_traits text[];

WITH specs AS (
    -- jsonb cannot hold NUL.
    SELECT digest, replace(convert_from(body, 'UTF8'), '\u0000', '\ufffd')::jsonb -> 'spec' AS spec
    FROM manifests WHERE kind = 'ImplementationRevision'
), traits AS MATERIALIZED (
    SELECT digest, array_remove(ARRAY[
        CASE WHEN spec ? 'source' OR spec -> 'projectRevision' ? 'repository' THEN 'source' END,
        'language:' || nullif(spec #>> '{callable,language}', 'unknown'),
        'licence:' || lower(coalesce(spec #>> '{licensing,concluded}', spec #>> '{licensing,declared}')),
        CASE WHEN spec @? '$.buildVariants[*].install.command' THEN 'install' END,
        CASE WHEN spec @? '$.buildVariants[*].install ? (
            exists(@.command) && (exists(@.commit) || exists(@.version))
        )' THEN 'pinned' END
    ], NULL) AS traits
    FROM specs
)
UPDATE runs SET code_traits = traits
FROM manifests, traits
WHERE manifests.digest = runs.digest AND traits <> '{}' AND traits.digest = substring(
    encode(body, 'escape') FROM '"spec":.*"implementationDigest":"([^"]*)"'
) COLLATE "C";

-- A view keeps the columns that `*` meant when it was made.
DROP VIEW ranked_runs;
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

CREATE INDEX runs_with_code ON runs (group_id, value)
    WHERE code_traits IS NOT NULL OR evidence <> 'reported';
CREATE INDEX runs_verified ON runs (group_id, value) WHERE evidence IN ('verified', 'replicated');

-- A list in the order of observation passes over runs without fetching them.
DROP INDEX runs_by_time;
CREATE INDEX runs_by_time ON runs (observed_at, id) INCLUDE (partition_id, author);
