CREATE TABLE artifacts (
    digest text COLLATE "C" PRIMARY KEY,
    media_type text NOT NULL,
    body bytea NOT NULL
);

-- These two go by a run's digest, since they may be written before the normalizer has the run.

CREATE TABLE run_bundles (
    run_digest text COLLATE "C" PRIMARY KEY,
    bundle_digest text COLLATE "C" NOT NULL
);

-- A registered runner's signed result measured this run, or confirmed it.
CREATE TABLE vouches (
    run_digest text COLLATE "C",
    result_digest text COLLATE "C",
    operator text NOT NULL,
    PRIMARY KEY (run_digest, result_digest)
);
