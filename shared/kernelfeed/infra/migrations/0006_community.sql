-- What readers say about runs. Neither table has any bearing on ranks or evidence.
-- `key_id` is null for what came through a form from someone who had not signed in.

CREATE TABLE attestations (
    id uuid PRIMARY KEY,
    run_id uuid NOT NULL,
    type text NOT NULL,
    author text NOT NULL,
    body text NOT NULL,
    evidence_url text,
    measured_ns bigint,
    hardware text,
    key_id uuid REFERENCES api_keys,
    created_at timestamptz NOT NULL DEFAULT now(),
    hidden_at timestamptz
);
CREATE INDEX attestations_shown ON attestations (run_id, id) WHERE hidden_at IS NULL;

CREATE TABLE reports (
    id uuid PRIMARY KEY,
    run_id uuid NOT NULL,
    reason text NOT NULL,
    body text NOT NULL,
    evidence_url text,
    contact text,
    key_id uuid REFERENCES api_keys,
    created_at timestamptz NOT NULL DEFAULT now(),
    hidden_at timestamptz
);
CREATE INDEX reports_open ON reports (id) WHERE hidden_at IS NULL;
