CREATE TABLE runners (
    public_key text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    operator text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
CREATE UNIQUE INDEX runners_by_name ON runners (name) WHERE revoked_at IS NULL;

CREATE TABLE reruns (
    id uuid PRIMARY KEY,
    -- `policy.lifecycle` decides these four.
    state text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    losses integer NOT NULL DEFAULT 0,
    measured boolean NOT NULL DEFAULT false,
    -- What was asked. A rejected request has little of it.
    request_id text,
    requester text,
    fingerprint text,
    subject bytea,
    claim uuid,
    operation text,
    author text,
    hardware text,
    route text,
    priority integer NOT NULL DEFAULT 0,
    claimed_ns float8,
    traceparent text,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- The newest attempt. `silence` counts the seconds that a scheduler has seen go by without a
    -- heartbeat, so that an outage of Redis or of the scheduler costs no worker its job.
    lease uuid,
    worker text,
    runner_key text COLLATE "C" REFERENCES runners,
    silence float8 NOT NULL DEFAULT 0,
    missed_at timestamptz,
    progress text,
    started_at timestamptz,
    -- How it ended.
    verdict text,
    code text,
    reason text,
    measured_ns float8,
    cases bytea,
    runs text[] COLLATE "C" NOT NULL DEFAULT '{}',
    log text,
    sandbox text,
    finished_at timestamptz
);
CREATE INDEX reruns_in_flight ON reruns (priority DESC, id) WHERE state IN ('queued', 'running');
CREATE INDEX reruns_by_state ON reruns (state, id);
CREATE INDEX reruns_by_claim ON reruns (claim) WHERE claim IS NOT NULL;
CREATE INDEX reruns_by_run ON reruns USING gin (runs);

-- Requests that have been answered, so that a repeat gets the same rerun.
CREATE TABLE idempotency_keys (
    requester text,
    key text,
    fingerprint text NOT NULL,
    rerun_id uuid NOT NULL REFERENCES reruns ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (requester, key)
);
CREATE INDEX idempotency_keys_by_rerun ON idempotency_keys (rerun_id);

-- Results that count, as their runners signed them. One is settled once its runs are ranked and
-- its verdict is given. One from an export has no row in `reruns` until then.
CREATE TABLE signed_results (
    digest text COLLATE "C" PRIMARY KEY,
    rerun_id uuid NOT NULL UNIQUE,
    runner_key text COLLATE "C" NOT NULL REFERENCES runners,
    body bytea NOT NULL,
    -- The stream entry that brought it, which tells a redelivery from a replay.
    entry_id bytea NOT NULL,
    bundle_digest text COLLATE "C" NOT NULL,
    claim_digest text COLLATE "C",
    -- A maintainer has already accepted the run that it disputes.
    reviewed boolean NOT NULL,
    runs text[] COLLATE "C" NOT NULL,
    -- The page that carries its runs to the normalizer.
    page_entry_id bytea,
    page_sent_at timestamptz,
    settled boolean NOT NULL DEFAULT false,
    traceparent text,
    received_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX signed_results_unsettled ON signed_results (received_at) WHERE NOT settled;
CREATE INDEX vouches_by_result ON vouches (result_digest);

-- The last event that was looked at for a new leader to rerun.
CREATE TABLE leader_watch (sequence bigint NOT NULL);
INSERT INTO leader_watch SELECT sequence FROM event_head;
