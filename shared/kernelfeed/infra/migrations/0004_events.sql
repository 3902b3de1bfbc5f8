-- Which events have a tag, as a bitmap for each block of 1,024 sequence numbers. A batch of events
-- costs a row for each distinct tag, and any filter is a few bitwise operations for each block.
CREATE TABLE event_index (
    tag bigint,
    block bigint,
    members bit(1024) NOT NULL,
    PRIMARY KEY (tag, block)
) WITH (fillfactor = 90);
CREATE INDEX event_index_by_block ON event_index (block);

CREATE TABLE subscriptions (
    id uuid PRIMARY KEY,
    key_id uuid NOT NULL REFERENCES api_keys,
    url text NOT NULL,
    format text NOT NULL,
    description text,
    filter bytea NOT NULL,
    secret text NOT NULL,
    -- The secret before the last rotation, which also signs until this time.
    old_secret text,
    old_secret_until timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- Every matching event up to here has been tried.
    position bigint NOT NULL,
    -- Counted, so that sending which was under way cannot undo a replay.
    replays integer NOT NULL DEFAULT 0,
    -- Nothing is sent before this.
    resume_at timestamptz NOT NULL DEFAULT now(),
    failures integer NOT NULL DEFAULT 0,
    last_success_at timestamptz,
    disabled_reason text,
    -- One notifier at a time sends to an endpoint.
    lease uuid,
    leased_until timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 50);
CREATE INDEX subscriptions_by_key ON subscriptions (key_id, id);

-- No foreign key: deleting a subscription leaves its log, which may be long, to retention.
CREATE TABLE deliveries (
    subscription_id uuid,
    id uuid,
    sequence bigint NOT NULL,
    event_id uuid NOT NULL,
    type text NOT NULL,
    state text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    status integer,
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    attempted_at timestamptz,
    -- While it is pending. It has its own copy of the event, which may not be kept that long.
    next_attempt_at timestamptz,
    body bytea,
    PRIMARY KEY (subscription_id, id)
);
CREATE INDEX deliveries_pending ON deliveries (subscription_id, next_attempt_at)
WHERE state = 'pending';
CREATE INDEX deliveries_ended ON deliveries (attempted_at) WHERE state <> 'pending';
