-- Tables and columns take the names that the code uses.

ALTER TABLE shelves RENAME TO partitions;
ALTER TABLE runs RENAME shelf_id TO partition_id;
ALTER VIEW ranked_runs RENAME shelf_id TO partition_id;
ALTER INDEX runs_by_shelf RENAME TO runs_by_partition;
ALTER TABLE rolls RENAME TO listing_snapshots;
ALTER TABLE listing_snapshots RENAME seats TO entries;
ALTER TABLE raw_records RENAME holder TO owner;
ALTER TABLE tallies RENAME TO ingest_stats;
ALTER TABLE ingest_stats RENAME pass_id TO scrape_id;
ALTER TABLE sources RENAME pass_failure TO scrape_failure;
ALTER TABLE receipts RENAME TO import_keys;
ALTER TABLE event_drafts RENAME TO pending_events;
ALTER TABLE pending_events RENAME drafts TO events;
ALTER TABLE reruns RENAME subject TO spec;

-- Events up to here were indexed by the last words of their GPU's name. Tag 0 makes each of them a
-- candidate for any filter on GPUs, which is then applied to the event itself.
INSERT INTO event_index (tag, block, members)
SELECT 0, block, bit_or(members) FROM event_index GROUP BY block;
