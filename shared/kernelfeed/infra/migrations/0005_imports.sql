-- Who is to be credited for a source's runs, as imported files gave it.
CREATE TABLE credits (
    source text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    attribution text,
    url text,
    licence text,
    terms text
);

-- One for each imported record that was stored, so that importing it again publishes nothing.
CREATE TABLE receipts (fingerprint uuid PRIMARY KEY);

-- What a file says of a run's standing. It waits here for its run, and takes effect once, so that
-- a maintainer can undo it. A second run takes part where one supersedes another.
CREATE TABLE annotations (
    run_digest text COLLATE "C",
    fingerprint uuid,
    retraction text,
    accepted boolean NOT NULL,
    disputed boolean NOT NULL,
    superseded_by text COLLATE "C",
    bundle_digest text COLLATE "C",
    -- The implementation that the bundle holds.
    implementation_digest text,
    applied boolean NOT NULL DEFAULT false,
    PRIMARY KEY (run_digest, fingerprint)
);
CREATE INDEX annotations_by_successor ON annotations (superseded_by)
    WHERE superseded_by IS NOT NULL AND NOT applied;

-- Where a letter came from, and when it was last found there, so that mending it closes it. A row
-- of a listing goes by its source, scope and key.
ALTER TABLE dead_letters ADD file text COLLATE "C", ADD row_key text[], ADD read_at timestamptz;
