-- Digests, slugs and keys are ASCII, so they use the "C" collation: it is fast, and it lets an index
-- answer a prefix. JSON that we must give back unchanged is bytea, since jsonb would rewrite it.
-- The tables that grow with every run have no foreign keys, which would double the cost of an
-- insert; `kernelfeed check` verifies those references.

CREATE TABLE manifests (
    digest text COLLATE "C" PRIMARY KEY,
    kind text NOT NULL,
    body bytea NOT NULL
);

-- A name keeps its slug when its definition changes, and two names may share one definition.
CREATE TABLE operations (
    slug text COLLATE "C",
    digest text COLLATE "C" REFERENCES manifests,
    name text NOT NULL,
    family text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (slug, digest)
);

CREATE TABLE groups (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text COLLATE "C" NOT NULL UNIQUE,
    operation text COLLATE "C" NOT NULL,
    gpu text NOT NULL,
    workload text NOT NULL,
    protocol text NOT NULL,
    operation_digest text COLLATE "C" NOT NULL REFERENCES manifests,
    workload_digest text COLLATE "C" NOT NULL REFERENCES manifests,
    protocol_digest text COLLATE "C" NOT NULL REFERENCES manifests,
    environment_digest text COLLATE "C" NOT NULL REFERENCES manifests,
    correctness_key text NOT NULL,
    metric text NOT NULL,
    -- The ranker owns the rest.
    comparison text NOT NULL DEFAULT 'strict_exact',
    run_count integer NOT NULL DEFAULT 0,
    size integer NOT NULL DEFAULT 0,
    -- The record history, oldest first.
    records uuid[] NOT NULL DEFAULT '{}',
    -- The leader as last announced.
    leader_id uuid
);
CREATE INDEX groups_by_operation ON groups (operation_digest);

-- The value at which each rank starts. A run's rank is its value's place among its group's. They
-- are kept 200 to a row, so that reading one rank costs the same in a group of any size.
CREATE TABLE tie_floors (
    group_id integer,
    ranks_before integer,
    floors float8[] NOT NULL,
    PRIMARY KEY (group_id, ranks_before)
);
CREATE INDEX tie_floors_by_value ON tie_floors (group_id, (floors[1]));

CREATE FUNCTION tie_floor(group_id integer, rank bigint) RETURNS float8 LANGUAGE sql STABLE
RETURN (
    SELECT floors[rank - ranks_before] FROM tie_floors
    WHERE tie_floors.group_id = tie_floor.group_id AND ranks_before < rank
    ORDER BY ranks_before DESC LIMIT 1
);

-- A shelf is the runs of one group that share a source and an operation's name. Filters and
-- searches pick shelves and authors, which are few, before they touch a run.
CREATE TABLE shelves (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    group_id integer NOT NULL,
    source text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    gpu text NOT NULL,
    UNIQUE (group_id, source, operation)
);

CREATE TABLE authors (author text COLLATE "C" PRIMARY KEY);

CREATE TABLE runs (
    id uuid PRIMARY KEY,
    digest text COLLATE "C" NOT NULL UNIQUE,
    group_id integer NOT NULL,
    shelf_id integer NOT NULL,
    source text COLLATE "C" NOT NULL,
    external_id text COLLATE "C",
    operation text COLLATE "C" NOT NULL,
    author text COLLATE "C" NOT NULL,
    implementation text NOT NULL,
    status text NOT NULL,
    value float8,
    low bigint,
    high bigint,
    source_native boolean NOT NULL,
    bound_ns bigint,
    observed_at timestamptz NOT NULL,
    published_at timestamptz NOT NULL DEFAULT now(),
    evidence text NOT NULL DEFAULT 'reported',
    flags text[] NOT NULL DEFAULT '{}',
    -- The source's word, which the normalizer works out from raw records and rolls.
    withdrawal text,
    supersedes uuid,
    superseded_by uuid,
    source_rank integer,
    implausible boolean NOT NULL,
    -- A maintainer's word, and a rerun's. No scrape overrides these.
    retraction text,
    accepted boolean NOT NULL DEFAULT false,
    disputed boolean NOT NULL DEFAULT false,
    -- `policy.eligibility` for the sake of an index. `kernelfeed check` holds the two together.
    eligible boolean NOT NULL GENERATED ALWAYS AS (
        status = 'passed' AND value IS NOT NULL
        AND withdrawal IS NULL AND retraction IS NULL AND superseded_by IS NULL
        AND (accepted OR NOT implausible) AND NOT disputed
    ) STORED
-- An index answers by itself only for rows that have been vacuumed.
) WITH (autovacuum_vacuum_insert_scale_factor = 0.02);
-- The later columns of these three let a query pass over runs without fetching them.
CREATE INDEX runs_by_group ON runs (group_id, eligible, value, observed_at) INCLUDE (author);
CREATE INDEX runs_by_shelf ON runs (shelf_id, id, observed_at, value, eligible) INCLUDE (author);
CREATE INDEX runs_by_author ON runs (author, id, observed_at) INCLUDE (shelf_id);
CREATE INDEX runs_by_time ON runs (observed_at);
-- By its last part, since people know `submission/2021` as 2021.
CREATE INDEX runs_by_external_id ON runs (lower(split_part(external_id, '/', -1)));
CREATE INDEX runs_with_evidence ON runs (evidence, id) WHERE evidence <> 'reported';
CREATE INDEX runs_to_review ON runs (id) WHERE (implausible AND NOT accepted) OR disputed;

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

-- What raw records were read with, such as their kernel's definition.
CREATE TABLE raw_contexts (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest text COLLATE "C" NOT NULL UNIQUE,
    format text NOT NULL,
    body bytea NOT NULL
);

-- Every version of every record. Those that never change have an empty scope and listing.
CREATE TABLE raw_records (
    source text COLLATE "C",
    scope text COLLATE "C",
    key text COLLATE "C",
    fingerprint uuid,
    listing text NOT NULL,
    provisional boolean NOT NULL,
    origin text NOT NULL,
    first_fetched_at timestamptz NOT NULL,
    last_fetched_at timestamptz NOT NULL,
    context_id integer NOT NULL,
    body bytea NOT NULL,
    run_id uuid,
    skip_reason text,
    skip_detail text,
    holder text NOT NULL,
    score float8 NOT NULL,
    twin text,
    source_rank integer,
    PRIMARY KEY (source, scope, key, fingerprint)
);
CREATE INDEX raw_records_by_run ON raw_records (run_id);
CREATE INDEX raw_records_skipped ON raw_records (source) WHERE run_id IS NULL;
CREATE INDEX raw_records_provisional ON raw_records (source, scope) WHERE provisional;

-- The last few complete readings of each listing.
CREATE TABLE rolls (
    source text COLLATE "C",
    scope text COLLATE "C",
    listing text,
    fetched_at timestamptz,
    seats bytea NOT NULL,
    accept_losses boolean NOT NULL,
    -- Why it is not believed, on the newest roll only.
    fault text,
    PRIMARY KEY (source, scope, listing, fetched_at)
);

CREATE TABLE sources (
    name text PRIMARY KEY,
    last_pass_at timestamptz,
    last_success_at timestamptz,
    pass_failure text,
    notice text,
    -- Why it is failing, as last announced.
    reason text
);

-- What came of each raw message, for whoever waits for its pass.
CREATE TABLE tallies (
    pass_id uuid,
    message_id uuid,
    counts jsonb NOT NULL,
    faults text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (pass_id, message_id)
);

CREATE TABLE dead_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    fingerprint text NOT NULL UNIQUE,
    origin text NOT NULL,
    cause text NOT NULL,
    content bytea NOT NULL,
    replay_stream text NOT NULL,
    replay_body bytea NOT NULL,
    occurrences integer NOT NULL DEFAULT 1,
    first_seen_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at timestamptz NOT NULL DEFAULT now(),
    replayed_at timestamptz
);

-- Three outboxes. A row commits with the change that it announces, and is deleted by whoever takes
-- it on: the ranker, the notifier, or the relay to Redis.

CREATE TABLE run_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    group_id integer NOT NULL,
    kind text NOT NULL,
    run_ids uuid[] NOT NULL,
    data bytea,
    traceparent text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX run_changes_by_group ON run_changes (group_id, id);

CREATE TABLE event_drafts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    count integer NOT NULL,
    drafts bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE event_drafts ALTER drafts SET STORAGE EXTERNAL;

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stream text NOT NULL,
    body bytea NOT NULL,
    traceparent text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE events (
    sequence bigint PRIMARY KEY,
    type text NOT NULL,
    time timestamptz NOT NULL,
    body bytea NOT NULL
);

-- One row, whose lock puts events in order. It outlives events that are no longer kept.
CREATE TABLE event_head (sequence bigint NOT NULL);
INSERT INTO event_head VALUES (0);

CREATE TABLE api_keys (
    id uuid PRIMARY KEY,
    name text NOT NULL,
    secret_digest text NOT NULL UNIQUE,
    scopes text[] NOT NULL,
    rate_limit integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
