-- The packages that a rerun's solution uses, so that it goes to a worker that has them.
ALTER TABLE reruns ADD COLUMN needs text[] NOT NULL DEFAULT '{}';
