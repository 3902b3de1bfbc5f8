-- `reruns/turns.py` says how `precedence` and `waiting_since` order the queue.
ALTER TABLE reruns
    ADD precedence integer NOT NULL DEFAULT 0,
    ADD waiting_since timestamptz,
    ADD solution text;

UPDATE reruns SET
    waiting_since = created_at,
    precedence = CASE
        WHEN requester = 'new leader' THEN -1000
        WHEN requester IN (SELECT id::text FROM api_keys WHERE 'admin' = ANY(scopes)) THEN priority
        ELSE 0
    END
WHERE state IN ('queued', 'running');
ALTER TABLE reruns ALTER waiting_since SET DEFAULT clock_timestamp();

-- Postgres reads no JSON that escapes a NUL, so such a bundle's solution stays unnamed.
UPDATE reruns SET solution = left(convert_from(body, 'UTF8')::json #>> '{solution,name}', 200)
FROM artifacts
WHERE artifacts.digest = convert_from(spec, 'UTF8')::json ->> 'bundle'
    AND position('\u0000' IN convert_from(body, 'UTF8')) = 0;

-- One row: the registered workers that were last seen alive, and when a scheduler that has not
-- swept again counts as stopped.
CREATE TABLE attached_workers (machines bytea NOT NULL, sweep_due timestamptz NOT NULL);
INSERT INTO attached_workers VALUES ('{}', now());
