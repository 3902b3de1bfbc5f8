-- A source's runs are history until then, and so are all of the scrape that first read it whole.
ALTER TABLE sources ADD history_until timestamptz, ADD first_scrape uuid;
UPDATE sources SET history_until = now() WHERE last_success_at IS NOT NULL;

-- The history that each scrape has stored, until its summary is announced. The row whose source is
-- empty says that the scrape has ended.
CREATE TABLE backfills (
    scrape_id uuid,
    source text,
    runs integer NOT NULL,
    announced boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (scrape_id, source)
);
