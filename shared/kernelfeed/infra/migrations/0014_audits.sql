-- What a signed result's audit found of a run that it made or judged. A vouch counts only beside
-- one that passed.
CREATE TABLE audits (
    run_digest text COLLATE "C",
    result_digest text COLLATE "C",
    finding text NOT NULL CHECK (finding IN ('passed', 'fails_audit', 'wrong')),
    -- A digest of the kernel, its reference and the hardware.
    code text COLLATE "C" NOT NULL,
    -- Another case of that result raised, crashed or passed a limit.
    beside_an_error boolean NOT NULL,
    PRIMARY KEY (run_digest, result_digest)
);
CREATE INDEX audits_by_result ON audits (result_digest);
CREATE INDEX audits_by_code ON audits (code, finding);

CREATE INDEX runs_by_flag ON runs USING gin (flags) WHERE flags <> '{}';

-- The check that verified or disputed these passed wrong kernels, and accused honest ones. Their
-- code is private by now, so without their vouches they are only reported.
UPDATE runs SET evidence = 'reported', flags = flags || '{NOT_AUDITED}'
WHERE digest IN (SELECT run_digest FROM vouches)
    OR (disputed AND id IN (SELECT claim FROM reruns WHERE verdict = 'incorrect'));
